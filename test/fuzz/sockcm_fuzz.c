/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * Feeds the handshake parser the same bytes twice, in large pieces and in small
 * ones. Both runs must agree, and every message must be what the bytes say.
 *
 * FUZZ_SOURCES: src/uct/sockcm/sockcm_wire.c
 */

#include <uct/sockcm/sockcm_wire.h>

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/math.h>

#include <stdlib.h>
#include <string.h>

#define REQUIRE(_condition) ((_condition) ? (void)0 : abort())

/* The first bytes of the input. */
typedef struct {
    uint8_t types;
    uint8_t limit;
    uint8_t piece;
} options_t;

typedef struct {
    uct_sockcm_parse_t result;
    size_t parsed; /* The bytes of all whole messages */
} outcome_t;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);


static void check_message(const uct_sockcm_msg_t *msg, const uint8_t *bytes,
                          size_t size, const options_t *options)
{
    uct_sockcm_hdr_t hdr = uct_sockcm_hdr_pack(msg->type, msg->value,
                                               msg->length);
    bool hello           = msg->type == UCT_SOCKCM_MSG_HELLO;

    REQUIRE(size == (sizeof(hdr) + msg->length));
    REQUIRE(options->types & UCS_BIT(msg->type));
    REQUIRE(msg->length <= (hello ? UCT_SOCKCM_MAX_HELLO : options->limit));
    REQUIRE((msg->version == UCT_SOCKCM_VERSION) ||
            (hello && (msg->version > UCT_SOCKCM_VERSION)));

    hdr.version = msg->version;
    memcpy(&hdr.reserved, bytes + offsetof(uct_sockcm_hdr_t, reserved),
           sizeof(hdr.reserved));
    REQUIRE(memcmp(&hdr, bytes, sizeof(hdr)) == 0);
    REQUIRE((msg->length == 0) ||
            (memcmp(msg->data, bytes + sizeof(hdr), msg->length) == 0));
}

static outcome_t
parse(const uint8_t *data, size_t size, const options_t *options, size_t piece)
{
    outcome_t outcome          = {UCT_SOCKCM_PARSE_DONE, 0};
    uct_sockcm_parser_t parser = {0};
    size_t offset              = 0, length;
    uct_sockcm_msg_t msg;
    struct iovec space;

    while ((offset < size) && (outcome.result <= UCT_SOCKCM_PARSE_MORE)) {
        space = uct_sockcm_parser_space(&parser);
        REQUIRE((space.iov_len > 0) && (space.iov_len <= UCT_SOCKCM_MAX_HELLO));

        length = ucs_min(size - offset, piece);
        length = ucs_min(length, space.iov_len);
        memcpy(space.iov_base, data + offset, length);
        offset += length;

        outcome.result = uct_sockcm_parser_advance(
                &parser, length, options->types, options->limit, &msg);
        if (outcome.result == UCT_SOCKCM_PARSE_DONE) {
            check_message(&msg, data + outcome.parsed, offset - outcome.parsed,
                          options);
            ucs_free(msg.data);
            outcome.parsed = offset;
        }
    }

    uct_sockcm_parser_cleanup(&parser);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    outcome_t large, small;
    options_t options;

    if (size < sizeof(options)) {
        return 0;
    }

    memcpy(&options, data, sizeof(options));
    data += sizeof(options);
    size -= sizeof(options);

    large = parse(data, size, &options, SIZE_MAX);
    small = parse(data, size, &options, 1 + (options.piece % 20));
    REQUIRE((large.result == small.result) && (large.parsed == small.parsed));
    return 0;
}
