/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_IO_H_
#define RDG_IO_H_

/* The contract between the engine and the back end that moves its datagrams.
 * A back end may lose, repeat or reorder them. */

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

#define RDG_CACHE_LINE 64

#define RDG_MAX_BURST_PACKETS 64
#define RDG_MAX_BURST_IOV     256

/* A flow is one of a back end's source ports, and so one way through a network
 * that hashes ports. Flow 0 is the main port, the only one that receives. */
#define RDG_MAX_FLOWS 64


/* Nanoseconds since any fixed moment in the past. Never zero. */
typedef uint64_t rdg_time_t;

#define RDG_USEC  UINT64_C(1000)
#define RDG_MSEC  (1000 * RDG_USEC)
#define RDG_SEC   (1000 * RDG_MSEC)
#define RDG_NEVER UINT64_MAX


/* Where a connection's packets go. The engine stores it and never reads it. */
typedef struct {
    uint8_t address[RDG_ADDRESS_SIZE];
    int16_t error;  /* The network's last errno for this peer, for messages */
    uint8_t device; /* The local device to leave by; 0 is the engine's own */
    void *state;    /* The back end's own, for this peer; NULL at first */
} rdg_peer_t;


/* An engine has a device of its own, and may borrow others when that fails. */
#define RDG_MAX_DEVICES  4
#define RDG_MAX_LOCATORS 6

/* One address at which an engine can be reached, as it is on the wire. The
 * engine stores it and passes it on, and never reads it. */
typedef struct {
    uint8_t bytes[20];
} rdg_locator_t;

/* Those of one engine. The locators of its own device come first. */
typedef struct {
    unsigned count;
    rdg_locator_t items[RDG_MAX_LOCATORS];
} rdg_locators_t;


/* The two ECN bits of the IP header (RFC 3168) */
typedef enum {
    RDG_ECN_NOT_ECT,
    RDG_ECN_ECT1,
    RDG_ECN_ECT0,
    RDG_ECN_CE,
    RDG_ECN_UNKNOWN /* The back end has not looked */
} rdg_ecn_t;

/* @a traffic_class is IPv6's, or IPv4's type of service. */
static inline rdg_ecn_t rdg_ecn_of(unsigned traffic_class)
{
    return (rdg_ecn_t)(traffic_class & RDG_ECN_CE);
}


/* One received datagram, or several from one source laid end to end */
typedef struct {
    void *data; /* Writable, because messages are delivered in place */
    size_t length;
    const void *source; /* RDG_ADDRESS_SIZE bytes, as in an rdg_peer_t */
    rdg_time_t time;    /* When it reached this host; 0 if that is not known */
    rdg_ecn_t ecn;
} rdg_datagram_t;


/* The state of a receive buffer */
typedef struct {
    size_t size;
    size_t used;           /* As the system charges it, in the unit of size */
    unsigned drops;        /* Datagrams, since it was last reported */
    unsigned drop_packets; /* In each of those, as far as one can tell */
} rdg_rx_buffer_t;


/**
 * Packets for one peer, laid end to end in @a iov. Each starts at the start of
 * an element, and all but the last have the same size, as UDP segmentation
 * offload wants.
 *
 * A back end sends them in one of two ways. It lends a buffer of its own to
 * rdg_burst_write(), which always works. Or, unless @a protect is set, it
 * passes the elements on by reference. Their memory is valid only during the
 * call, unless the element has a handle in @a memh: the device may read such an
 * element until the back end reports the send in its rdg_completions_t.
 */
typedef struct {
    const struct iovec *iov;
    void *const *memh; /* For each element: its registration, or NULL */
    unsigned iovcnt;
    unsigned count;
    unsigned packet_size;
    unsigned length; /* Of all packets together */
    rdg_ecn_t ecn;   /* To set in their IP headers */
    unsigned flow;   /* To leave by. A back end that lacks it uses another */
    /* Finishes whole packets in the lent buffer, where nobody can change them
     * any more. NULL if there is nothing to do. */
    void (*protect)(void *arg, uint8_t *packets, size_t length);
    void *protect_arg;
} rdg_burst_t;


/**
 * How far a back end has got with sends by reference. It numbers those in any
 * way that rises, and the engine only reads this. A buffer goes back to the
 * application once it is both acknowledged and completed. A back end that
 * always copies leaves both fields at zero.
 */
typedef struct {
    uint64_t issued;    /* One past the last send that references a memh */
    uint64_t completed; /* The device has finished all sends below this */
} rdg_completions_t;


/* A large buffer is copied in pieces of one packet. Those are too short for the
 * processor's own prefetching to keep up, so each copy first asks for the
 * @a length bytes at @a next. Those need not be valid: a prefetch never faults.
 */
static UCS_F_ALWAYS_INLINE void rdg_prefetch(const void *next, size_t length)
{
    size_t done;

    for (done = 0; done < length; done += RDG_CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)next + done));
    }
}

/* A peer at @a address, of which the back end knows nothing yet */
static inline rdg_peer_t rdg_peer_at(const void *address)
{
    rdg_peer_t peer;

    memset(&peer, 0, sizeof(peer));
    memcpy(peer.address, address, sizeof(peer.address));
    return peer;
}

static inline bool rdg_peer_is_at(const rdg_peer_t *peer, const void *address)
{
    return memcmp(peer->address, address, sizeof(peer->address)) == 0;
}

/* The size of packet number @a index in @a burst */
static inline unsigned
rdg_burst_packet_size(const rdg_burst_t *burst, unsigned index)
{
    return (index + 1 < burst->count) ?
                   burst->packet_size :
                   (burst->length - (index * burst->packet_size));
}

/* Writes @a length bytes of whole packets, from the element @a iov on, into a
 * buffer that the back end lends. Returns the element of the next packet. */
static inline const struct iovec *rdg_burst_write(const rdg_burst_t *burst,
                                                  const struct iovec *iov,
                                                  void *buffer, size_t length)
{
    size_t done;

    for (done = 0; done < length; done += iov->iov_len, ++iov) {
        if ((burst->count > 1) && (iov->iov_len >= RDG_MIN_PACKET)) {
            rdg_prefetch((uint8_t *)iov->iov_base + iov->iov_len, iov->iov_len);
        }
        memcpy((uint8_t *)buffer + done, iov->iov_base, iov->iov_len);
    }

    if (ucs_unlikely(burst->protect != NULL)) {
        burst->protect(burst->protect_arg, (uint8_t *)buffer, length);
    }
    return iov;
}

/* How long a thread may wait for a core on which @a crowding threads take
 * turns. A busy one keeps it until a tick of the scheduler, which is usually 4
 * ms. The result stays below 100 ms, since the estimate may be wrong. */
static inline rdg_time_t rdg_core_wait(unsigned crowding)
{
    const unsigned others = (crowding > 1) ? (crowding - 1) : 0;

    return ((others < 24) ? others : 24) * (4 * RDG_MSEC);
}

END_C_DECLS

#endif
