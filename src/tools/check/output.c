/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "output.h"

#include <string.h>


/* The length of the well-formed UTF-8 sequence at @a text, or 0 */
static size_t check_output_utf8(const unsigned char *text, size_t left)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = (text[0] >= 0xf0) ? 4 : (text[0] >= 0xe0) ? 3 : 2;
    unsigned code = text[0] & (0xffu >> (length + 1));
    size_t i;

    if ((text[0] < 0xc0) || (text[0] > 0xf4) || (length > left)) {
        return 0;
    }

    for (i = 1; i < length; ++i) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }

        code = (code << 6) | (text[i] & 0x3f);
    }

    return ((code < least[length]) || (code > 0x10ffff) ||
            ((code >= 0xd800) && (code <= 0xdfff))) ?
                   0 :
                   length;
}

static void check_output_quote(FILE *stream, const char *string, size_t size)
{
    const unsigned char *text = (const unsigned char *)string;
    size_t i, length;

    fputc('"', stream);
    for (i = 0; i < size; i += length) {
        length = (text[i] < 0x80) ? 1 : check_output_utf8(text + i, size - i);
        if (length == 0) {
            fputs("\\ufffd", stream);
            length = 1;
        } else if ((text[i] < ' ') || (text[i] == 0x7f)) {
            fprintf(stream, "\\u%04x", text[i]);
        } else if ((text[i] == '"') || (text[i] == '\\')) {
            fprintf(stream, "\\%c", text[i]);
        } else {
            fwrite(text + i, 1, length, stream);
        }
    }

    fputc('"', stream);
}

/* Starts a member of the open object or, with no key, of the open list. */
static void check_output_key(check_output_t *output, const char *key)
{
    bool *is_empty = &output->levels[output->depth - 1].is_empty;
    int indent     = 2 * (int)output->depth;

    if (output->json) {
        fprintf(output->stream, "%s\n%*s", *is_empty ? "" : ",", indent, "");
        if (key != NULL) {
            fprintf(output->stream, "\"%s\": ", key);
        }
    } else {
        /* A list's heading stays open until it is known to have an item */
        if (*is_empty && (key == NULL)) {
            fputc('\n', output->stream);
        }

        fprintf(output->stream, "%*s", indent - 2, "");
        for (; (key != NULL) && (*key != '\0'); ++key) {
            fputc((*key == '_') ? ' ' : *key, output->stream);
        }
    }

    *is_empty = false;
}

static void check_output_open(check_output_t *output, bool is_list)
{
    output->levels[output->depth].is_list  = is_list;
    output->levels[output->depth].is_empty = true;
    ++output->depth;
    if (output->json) {
        fputc(is_list ? '[' : '{', output->stream);
    }
}

/* A value that JSON does not quote; NULL if it is unknown */
static void
check_output_bare(check_output_t *output, const char *key, const char *value)
{
    if (output->json) {
        check_output_key(output, key);
        fputs((value == NULL) ? "null" : value, output->stream);
    } else if (value != NULL) {
        check_output_key(output, key);
        fprintf(output->stream, ": %s\n", value);
    }
}

void check_output_init(check_output_t *output, FILE *stream, bool json)
{
    *output = (check_output_t){.stream = stream, .json = json};
    check_output_open(output, false);
}

void check_output_list(check_output_t *output, const char *key)
{
    check_output_key(output, key);
    if (!output->json) {
        fputc(':', output->stream);
    }

    check_output_open(output, true);
}

void check_output_item(check_output_t *output, const char *key,
                       const char *title)
{
    check_output_key(output, NULL);
    check_output_open(output, false);
    if (output->json) {
        check_output_text(output, key, title);
    } else {
        fprintf(output->stream, "%s\n", title);
    }
}

void check_output_end(check_output_t *output)
{
    unsigned depth = --output->depth;
    bool is_list   = output->levels[depth].is_list;
    bool is_empty  = output->levels[depth].is_empty;

    if (!output->json) {
        fputs((is_list && is_empty) ? " none\n" : "", output->stream);
        return;
    }

    if (!is_empty) {
        fprintf(output->stream, "\n%*s", 2 * (int)depth, "");
    }

    fputs(is_list ? "]" : (depth > 0) ? "}" : "}\n", output->stream);
}

void check_output_text(check_output_t *output, const char *key,
                       const char *value)
{
    if ((value == NULL) || (*value == '\0')) {
        check_output_bare(output, key, NULL);
    } else if (output->json) {
        check_output_key(output, key);
        check_output_quote(output->stream, value, strlen(value));
    } else {
        check_output_bare(output, key, value);
    }
}

void check_output_number(check_output_t *output, const char *key, double value)
{
    char text[32];

    snprintf(text, sizeof(text), "%.15g", value);
    check_output_bare(output, key, (value >= 0) ? text : NULL);
}

void check_output_flag(check_output_t *output, const char *key, bool value)
{
    static const char *const names[2][2] = {{"no", "yes"}, {"false", "true"}};

    check_output_bare(output, key, names[output->json][value]);
}

void check_output_words(check_output_t *output, const char *key,
                        const char *words)
{
    const char *separator = "";
    size_t length;

    words += strspn(words, " ");
    if (!output->json) {
        check_output_text(output, key, words);
        return;
    }

    check_output_key(output, key);
    fputc('[', output->stream);
    for (; *words != '\0'; words += length + strspn(words + length, " ")) {
        length = strcspn(words, " ");
        fputs(separator, output->stream);
        check_output_quote(output->stream, words, length);
        separator = ", ";
    }

    fputc(']', output->stream);
}
