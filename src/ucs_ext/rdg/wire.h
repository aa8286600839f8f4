/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_WIRE_H_
#define RDG_WIRE_H_

/* Wire format version 1, as docs/protocol.md gives it. Little-endian. */

#include "rdg.h"

#include <endian.h>

BEGIN_C_DECLS

#define RDG_WIRE_VERSION 1

/* Every connection starts just below the point where the 32 bits on the wire
 * wrap, so a mistake there cannot hide. */
#define RDG_FIRST_NUMBER (UINT64_C(0x100000000) - 64)
#define RDG_FIRST_OFFSET (UINT64_C(0x100000000) - 65536)

/* What a sender may assume before it has heard from the receiver */
#define RDG_FIRST_WINDOW 10
#define RDG_FIRST_CREDIT (128 * 1024)

/* How far RMA data may run ahead of the first byte that is not acknowledged */
#define RDG_RMA_WINDOW (8 * 1024 * 1024)

/* How far a packet's number may be from the floor that it carries */
#define RDG_MAX_SPAN 0xfff0

/* How long a receiver that is making progress may sit on an ack */
#define RDG_ACK_DELAY (25 * RDG_USEC)

#define RDG_MAX_SACK_RANGES 32

/* The header with every extension that we send */
#define RDG_MAX_HEADER (32 + 8 + 24 + 8 + 4 + (4 * RDG_MAX_SACK_RANGES))


/* The first three carry the stream of the same number. */
typedef enum {
    RDG_TYPE_AM,
    RDG_TYPE_REQUEST,
    RDG_TYPE_REPLY,
    RDG_TYPE_PING,
    RDG_TYPE_CLOSE,
    RDG_TYPE_ACK, /* From here on they use up no number */
    RDG_TYPE_RESET,
    RDG_TYPE_LAST
} rdg_type_t;

#define RDG_NUM_STREAMS RDG_TYPE_PING


enum {
    RDG_FLAG_EXT     = UCS_BIT(0), /* Extensions follow the header */
    RDG_FLAG_OPEN    = UCS_BIT(1), /* The id is the receiver's token */
    RDG_FLAG_ACK_NOW = UCS_BIT(2),
    RDG_FLAG_BACKLOG = UCS_BIT(3), /* The sender has more to send */
    RDG_FLAG_PROBE   = UCS_BIT(4), /* Resent on a guess */
    RDG_FLAG_LATE    = UCS_BIT(5), /* A packet that you gave up did arrive */
    RDG_FLAG_BUSY    = UCS_BIT(6)  /* Your data arrives, but there is no room */
};


/* In the offset field of a reset */
enum {
    RDG_RESET_CLOSED,
    RDG_RESET_FAILED
};


typedef struct {
    uint8_t kind; /* The version in the high four bits, then the type */
    uint8_t flags;
    uint16_t length; /* Of the whole packet */
    uint32_t number;
    uint64_t id;
    uint32_t offset;
    uint32_t ack;    /* Every number below has arrived or was given up */
    uint32_t credit; /* The offset up to which messages may be sent */
    uint16_t floor;  /* The sender awaits no ack below number - floor */
    uint8_t window;  /* Packets that may be in flight; compressed */
    uint8_t delay;   /* Age of the newest packet, in 128 ns; compressed */
} UCS_S_PACKED rdg_wire_header_t;


typedef enum {
    RDG_EXT_CHECKSUM = 1,
    RDG_EXT_HELLO,
    RDG_EXT_SACK,
    RDG_EXT_REFUSED,
    RDG_EXT_PATH, /* Kept for multipath; skipped on receipt */
    /* An unknown type with this bit drops the packet; others are skipped */
    RDG_EXT_CRITICAL = 0x80
} rdg_ext_type_t;


typedef struct {
    uint8_t type;
    uint8_t more;    /* 1 if another extension follows */
    uint16_t length; /* These four bytes included */
} UCS_S_PACKED rdg_wire_ext_t;


typedef struct {
    uint64_t token;
    uint64_t id;
    uint16_t max_packet;
    uint8_t bound; /* 1 if the sender has seen its id echoed */
    uint8_t max_version;
} UCS_S_PACKED rdg_wire_hello_t;


/* Numbers from ack + start up to, but not including, ack + end */
typedef struct {
    uint16_t start;
    uint16_t end;
} UCS_S_PACKED rdg_wire_range_t;


/* A message starts with 32 bits: its length times 256, plus its id. */
typedef uint32_t rdg_wire_am_t;


enum {
    RDG_REQUEST_PUT = 1, /* The data follows */
    RDG_REQUEST_GET,
    RDG_REQUEST_POST, /* These two: rdg_wire_operands_t follows */
    RDG_REQUEST_FETCH
};


typedef struct {
    uint8_t op;
    uint8_t atomic_op;
    uint16_t reserved;
    uint32_t ep_id;
    uint32_t length;
    uint64_t key;
    uint64_t address;
} UCS_S_PACKED rdg_wire_request_t;


typedef struct {
    uint64_t value;
    uint64_t compare;
} UCS_S_PACKED rdg_wire_operands_t;


enum {
    RDG_REPLY_DATA = 1,     /* To the oldest read; value bytes follow */
    RDG_REPLY_READ_REFUSED, /* To the oldest read */
    RDG_REPLY_WRITE_REFUSED /* value is the endpoint's id */
};


typedef struct {
    uint8_t type;
    uint8_t reason; /* 0 key, 1 range, 2 access rights, 3 alignment */
    uint16_t reserved;
    uint32_t value;
} UCS_S_PACKED rdg_wire_reply_t;


/* A packet in host order. Numbers and offsets are still cut to 32 bits. */
typedef struct {
    rdg_wire_header_t header; /* With the bare type in kind */
    unsigned exts;            /* A bit for each rdg_ext_type_t it has */
    rdg_wire_hello_t hello;
    uint32_t refused; /* Trust the ack for writes once replies reach here */
    unsigned num_ranges;
    const rdg_wire_range_t *ranges; /* In wire order */
    uint8_t *checksum;
    uint8_t *payload;
    size_t payload_length;
} rdg_packet_t;


/* Parses the first packet in @a data. Returns RDG_COUNTER_LAST if it is well
 * formed, or else the counter of the reason to drop it. */
rdg_counter_t
rdg_wire_parse(uint8_t *data, size_t length, rdg_packet_t *packet);

/* Writes the header and its extensions, with a checksum of zero if it has one,
 * and returns their size. */
size_t rdg_wire_build(uint8_t *buffer, const rdg_packet_t *packet);

/* Fills in the checksum of a packet whose header is the first element. */
void rdg_wire_seal(const struct iovec *iov, unsigned iovcnt);

bool rdg_wire_verify(const uint8_t *data, const rdg_packet_t *packet);


/* The value nearest to @a near whose low 32 bits are @a low */
static inline uint64_t rdg_wire_expand(uint32_t low, uint64_t near)
{
    return near + (uint64_t)(int64_t)(int32_t)(low - (uint32_t)near);
}

/* Four significant bits and an exponent; rounds down. */
static inline uint8_t rdg_wire_compress(uint32_t value)
{
    unsigned shift;

    if (value < 16) {
        return value;
    }

    shift = 28 - __builtin_clz(value);
    return (shift << 3) + (value >> shift);
}

static inline uint64_t rdg_wire_decompress(uint8_t code)
{
    return (code < 16) ? code :
                         ((uint64_t)(8 + (code & 7)) << ((code >> 3) - 1));
}

END_C_DECLS

#endif
