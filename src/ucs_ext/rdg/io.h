/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_IO_H_
#define RDG_IO_H_

/* What the engine hands to whoever moves its datagrams. */

#include <ucs/sys/compiler_def.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

BEGIN_C_DECLS

#define RDG_ADDRESS_SIZE 28

/* Bounds on the size of a packet, our header included */
#define RDG_MIN_PACKET 256
#define RDG_MAX_PACKET 9216

#define RDG_MAX_BURST_PACKETS 64
#define RDG_MAX_BURST_IOV     256


/* Nanoseconds since any fixed moment in the past. Never zero. */
typedef uint64_t rdg_time_t;

#define RDG_USEC  UINT64_C(1000)
#define RDG_MSEC  (1000 * RDG_USEC)
#define RDG_SEC   (1000 * RDG_MSEC)
#define RDG_NEVER UINT64_MAX


/* Where a connection's packets go. The engine stores it and never reads it. */
typedef struct {
    uint8_t address[RDG_ADDRESS_SIZE];
    int32_t error; /* The network's last errno for this peer, for messages */
    void *path;    /* The back end's own state for this peer; NULL at first */
} rdg_peer_t;


/**
 * Packets for one peer, laid end to end in @a iov. Each starts at the start of
 * an element, and all but the last have the same size, as UDP segmentation
 * offload wants.
 *
 * The memory is valid only during the call, unless its element has a handle in
 * @a memh. Such an element may be read until the packet has left: it is a first
 * transmission, so in a device that sends in order it leaves before any copy of
 * it can be acknowledged.
 */
typedef struct {
    const struct iovec *iov;
    void *const *memh; /* For each element: its registration, or NULL */
    unsigned iovcnt;
    unsigned count;
    unsigned packet_size;
    unsigned length; /* Of all packets together */
} rdg_burst_t;


/* The size of packet number @a index in @a burst */
static inline unsigned
rdg_burst_packet_size(const rdg_burst_t *burst, unsigned index)
{
    return (index + 1 < burst->count) ?
                   burst->packet_size :
                   (burst->length - (index * burst->packet_size));
}

/* Copies @a length bytes of whole elements, and returns the next element. */
static inline const struct iovec *
rdg_burst_gather(void *buffer, const struct iovec *iov, size_t length)
{
    size_t done;

    for (done = 0; done < length; done += iov->iov_len, ++iov) {
        memcpy((uint8_t *)buffer + done, iov->iov_base, iov->iov_len);
    }
    return iov;
}

END_C_DECLS

#endif
