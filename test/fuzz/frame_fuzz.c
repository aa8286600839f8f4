/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * Parses the input as a frame, both as it is and laid over a good one, so that
 * little has to be guessed. What is accepted must lie within the frame, and
 * must be accepted again when it is framed anew.
 *
 * FUZZ_SOURCES: src/ucs_ext/net/frame.c src/ucs_ext/net/ip.c
 * FUZZ_SOURCES: src/ucs_ext/net/reason.c
 */

#include <ucs_ext/net/frame.h>

#include <stdlib.h>
#include <string.h>

#define REQUIRE(_condition) ((_condition) ? (void)0 : abort())

static const ucsx_frame_filter_t filter = {.ipv4    = {AF_INET, {10, 77, 0, 2}},
                                           .ipv6    = {AF_INET6, {0xfd, 0x77}},
                                           .port    = 7002,
                                           .ifindex = 3};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);


/* In memory of exactly its size, which the caller frees */
static uint8_t *make_frame(const ucsx_frame_end_t *source, const void *payload,
                           size_t length, size_t *size_p)
{
    const ucsx_frame_end_t dest = {
            .ip   = (source->ip.family == AF_INET) ? filter.ipv4 : filter.ipv6,
            .port = filter.port};
    ucsx_frame_header_t header;
    uint8_t *frame;

    ucsx_frame_header_init(&header, source, &dest);
    *size_p = header.size + length;
    frame   = malloc(*size_p);
    REQUIRE(frame != NULL);
    memcpy(frame + header.size, payload, length);
    ucsx_frame_finish(&header, frame, length, UCSX_FRAME_SUMS_SOFTWARE);
    return frame;
}

static void check_accepted(const uint8_t *frame, size_t size,
                           const ucsx_frame_datagram_t *datagram)
{
    const ucsx_frame_end_t source = {
            .ip   = ucsx_sockaddr_ip(&datagram->source.sa),
            .port = ucsx_sockaddr_port(&datagram->source.sa)};
    const ucsx_sockaddr_t padded = ucsx_sockaddr_make(&source.ip, source.port,
                                                      filter.ifindex);
    ucsx_frame_datagram_t again;
    uint8_t *copy;

    REQUIRE((datagram->offset <= size) &&
            (datagram->length <= size - datagram->offset));
    REQUIRE(ucsx_ip_is_unicast(&source.ip) && !ucsx_ip_is_loopback(&source.ip));
    REQUIRE(memcmp(&padded.in6, &datagram->source.in6, sizeof(padded)) == 0);

    copy = make_frame(&source, frame + datagram->offset, datagram->length,
                      &size);
    REQUIRE(ucsx_frame_parse(&filter, copy, size, UCSX_FRAME_SUMS_SOFTWARE,
                             &again) == UCSX_FRAME_OK);
    REQUIRE(again.length == datagram->length);
    free(copy);
}

/* Each way of seeing to the sums accepts all that the one before does. */
static void check_frame(const uint8_t *frame, size_t size)
{
    ucsx_frame_datagram_t datagram;
    bool accepted = false;
    int sums;

    for (sums = UCSX_FRAME_SUMS_SOFTWARE; sums <= UCSX_FRAME_SUMS_DEVICE;
         ++sums) {
        if (ucsx_frame_parse(&filter, frame, size, sums, &datagram) ==
            UCSX_FRAME_OK) {
            accepted = true;
            check_accepted(frame, size, &datagram);
        } else {
            REQUIRE(!accepted);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ucsx_frame_end_t sources[] = {
            {.ip = {AF_INET, {10, 77, 0, 1}}, .port = 7001},
            {.ip = {AF_INET6, {0xfe, 0x80, 1}}, .port = 7001}};
    size_t frame_size, i, j;
    uint8_t *frame;

    check_frame(data, size);
    for (i = 0; i < ucs_static_array_size(sources); ++i) {
        frame = make_frame(&sources[i], data, size % 2048, &frame_size);
        /* The input is now pairs of an offset and a change. */
        for (j = 0; (j + 1 < size) && (j < 16); j += 2) {
            frame[data[j] % frame_size] ^= data[j + 1];
            check_frame(frame, frame_size);
        }
        free(frame);
    }
    return 0;
}
