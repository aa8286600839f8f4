/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_RX_STREAM_H_
#define RDG_RX_STREAM_H_

/*
 * Puts one stream back in order. Bytes that are next go straight from the
 * packet to their reader. The rest are copied and held: those behind a gap,
 * those that come before the handshake ends, and messages that come while the
 * application is away.
 */

#include "wire.h"

BEGIN_C_DECLS

/* A put this small is read with its request, and so written in one piece. */
#define RDG_RX_MAX_INLINE 64

/* The memory that one stream may hold, and what it may before the handshake */
#define RDG_RX_MAX_HELD     (2 * RDG_RMA_WINDOW)
#define RDG_RX_MAX_UNPROVEN (2 * RDG_FIRST_CREDIT)


typedef struct rdg_fragment rdg_fragment_t;


typedef struct {
    uint64_t offset;       /* Of the next byte for the reader */
    rdg_fragment_t *head;  /* By offset; they may overlap */
    rdg_fragment_t *hint;  /* The one that was filled last */
    uint32_t charge;       /* For their memory */
    uint32_t remaining;    /* Of the body that the reader is in */
    uint32_t num_gathered; /* Of a record that packets have split */
    uint8_t gathered[sizeof(rdg_wire_request_t) + RDG_RX_MAX_INLINE];
} rdg_rx_stream_t;


/* Bytes in order, for a reader to use up */
typedef struct {
    uint8_t *data;
    size_t length;
} rdg_bytes_t;


typedef enum {
    RDG_RX_NEXT, /* Pass it to rdg_rx_read() */
    RDG_RX_HELD,
    RDG_RX_DUPLICATE,
    RDG_RX_OUTSIDE,
    RDG_RX_NO_ROOM
} rdg_rx_verdict_t;


/* Decides on a data packet, and holds its payload if need be. */
rdg_rx_verdict_t rdg_rx_admit(rdg_conn_t *conn, const rdg_packet_t *packet);

void rdg_rx_read(rdg_conn_t *conn, const rdg_packet_t *packet);

/* Reads what is held and in order, but no more messages than the round may. */
void rdg_rx_drain(rdg_conn_t *conn, rdg_type_t type);

bool rdg_rx_can_drain(const rdg_rx_stream_t *rx);

void rdg_rx_purge(rdg_engine_t *engine, rdg_rx_stream_t *rx);


static inline bool rdg_rx_is_idle(const rdg_rx_stream_t *rx)
{
    return (rx->head == NULL) && (rx->remaining == 0) &&
           (rx->num_gathered == 0);
}

static UCS_F_ALWAYS_INLINE void
rdg_bytes_advance(rdg_bytes_t *bytes, size_t size)
{
    bytes->data += size;
    bytes->length -= size;
}

/* The first @a size bytes of the next record, in one piece, or NULL if they
 * have not all come yet. It may be asked again for more. */
static UCS_F_ALWAYS_INLINE const uint8_t *
rdg_rx_peek(rdg_rx_stream_t *rx, rdg_bytes_t *bytes, size_t size)
{
    size_t count;

    if (ucs_likely((rx->num_gathered == 0) && (bytes->length >= size))) {
        return bytes->data;
    }

    if (rx->num_gathered < size) {
        count = size - rx->num_gathered;
        count = (count < bytes->length) ? count : bytes->length;
        memcpy(rx->gathered + rx->num_gathered, bytes->data, count);
        rx->num_gathered += count;
        rdg_bytes_advance(bytes, count);
    }
    return (rx->num_gathered >= size) ? rx->gathered : NULL;
}

/* Passes over the @a size bytes of the last peek. */
static UCS_F_ALWAYS_INLINE void
rdg_rx_skip(rdg_rx_stream_t *rx, rdg_bytes_t *bytes, size_t size)
{
    if (ucs_likely(rx->num_gathered == 0)) {
        rdg_bytes_advance(bytes, size);
    } else {
        rx->num_gathered = 0;
    }
}

END_C_DECLS

#endif
