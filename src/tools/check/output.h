/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef CHECK_OUTPUT_H_
#define CHECK_OUTPUT_H_

#include <ucs/sys/compiler_def.h>

#include <stdbool.h>
#include <stdio.h>

BEGIN_C_DECLS

#define CHECK_OUTPUT_MAX_DEPTH 8


/* Writes one tree of values, as JSON or as indented "key: value" lines. */
typedef struct {
    FILE *stream;
    bool json;
    unsigned depth;
    struct {
        bool is_list;
        bool is_empty;
    } levels[CHECK_OUTPUT_MAX_DEPTH];
} check_output_t;


/* Opens the outermost object. Close it with check_output_end(). */
void check_output_init(check_output_t *output, FILE *stream, bool json);

/* Opens a list of objects. */
void check_output_list(check_output_t *output, const char *key);

/* Opens an object in a list. Its title is the member @a key in JSON. */
void check_output_item(check_output_t *output, const char *key,
                       const char *title);

void check_output_end(check_output_t *output);

/* Always a JSON string, whatever it looks like. NULL or "" is unknown: null in
 * JSON, and left out of text. */
void check_output_text(check_output_t *output, const char *key,
                       const char *value);

/* A negative value is unknown. */
void check_output_number(check_output_t *output, const char *key, double value);

void check_output_flag(check_output_t *output, const char *key, bool value);

/* The space-separated @a words are an array of strings in JSON. */
void check_output_words(check_output_t *output, const char *key,
                        const char *words);

END_C_DECLS

#endif
