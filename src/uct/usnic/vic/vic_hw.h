/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_HW_H_
#define UCT_USNIC_VIC_HW_H_

/* The registers and ring entries of a VIC. All are little endian. */

#include <stdint.h>

#define UCT_USNIC_VIC_BAR_MAGIC    0x766e6963
#define UCT_USNIC_VIC_QUEUE_STRIDE 128

#define UCT_USNIC_VIC_MIN_RING 32
#define UCT_USNIC_VIC_MAX_RING 4096
#define UCT_USNIC_VIC_MIN_CQ   64


/* Kinds of entries in the table at the start of the BAR */
typedef enum {
    UCT_USNIC_VIC_RES_END,
    UCT_USNIC_VIC_RES_WQ,
    UCT_USNIC_VIC_RES_RQ,
    UCT_USNIC_VIC_RES_CQ
} uct_usnic_vic_res_t;


/* Byte offsets among a queue's registers, which have 32 bits each */
enum {
    UCT_USNIC_VIC_REG_BASE_LOW  = 0x00,
    UCT_USNIC_VIC_REG_BASE_HIGH = 0x04,
    UCT_USNIC_VIC_REG_SIZE      = 0x08,

    /* A WQ or an RQ */
    UCT_USNIC_VIC_REG_POSTED   = 0x10,
    UCT_USNIC_VIC_REG_CQ_INDEX = 0x18,
    UCT_USNIC_VIC_REG_ENABLE   = 0x20,
    UCT_USNIC_VIC_REG_RUNNING  = 0x28,
    UCT_USNIC_VIC_REG_FETCHED  = 0x30,

    /* Three registers: interrupt enable, interrupt vector and status */
    UCT_USNIC_VIC_REG_RQ_ERRORS = 0x38,
    UCT_USNIC_VIC_REG_WQ_ERRORS = 0x40,

    UCT_USNIC_VIC_REG_CQ_FLOW_CONTROL   = 0x10,
    UCT_USNIC_VIC_REG_CQ_COLOR_ENABLE   = 0x18,
    UCT_USNIC_VIC_REG_CQ_HEAD           = 0x20,
    UCT_USNIC_VIC_REG_CQ_TAIL           = 0x28,
    UCT_USNIC_VIC_REG_CQ_TAIL_COLOR     = 0x30,
    UCT_USNIC_VIC_REG_CQ_INTR_ENABLE    = 0x38,
    UCT_USNIC_VIC_REG_CQ_ENTRY_ENABLE   = 0x40,
    UCT_USNIC_VIC_REG_CQ_MESSAGE_ENABLE = 0x48,
    UCT_USNIC_VIC_REG_CQ_INTR_VECTOR    = 0x50,
    UCT_USNIC_VIC_REG_CQ_MESSAGE_LOW    = 0x58,
    UCT_USNIC_VIC_REG_CQ_MESSAGE_HIGH   = 0x5c
};


#define UCT_USNIC_VIC_SEND_CHECKSUMS (7 << 2)  /* In offload */
#define UCT_USNIC_VIC_SEND_LAST      (1 << 12) /* In flags */
#define UCT_USNIC_VIC_SEND_COMPLETE  (1 << 13)

/* A descriptor. One for receiving has only the address and the length. */
typedef struct {
    uint64_t address;
    uint16_t length;
    uint16_t offload;
    uint16_t flags;
    uint16_t vlan;
} uct_usnic_vic_desc_t;


#define UCT_USNIC_VIC_CQE_INDEX   0x0fff /* In index */
#define UCT_USNIC_VIC_CQE_END     (1 << 14)
#define UCT_USNIC_VIC_CQE_QUEUE   0x03ff /* In queue */
#define UCT_USNIC_VIC_CQE_LENGTH  0x3fff /* In length */
#define UCT_USNIC_VIC_CQE_ERROR   (1 << 14)
#define UCT_USNIC_VIC_CQE_SUMS_OK 0x09 /* In flags: both UDP's and IP's */
#define UCT_USNIC_VIC_CQE_COLOR   0x80 /* In type: set on the first lap */
#define UCT_USNIC_VIC_CQE_SEND    0
#define UCT_USNIC_VIC_CQE_RECV    7

/* A completion. One of a send has only the index, the queue and the type. */
typedef struct {
    uint16_t index;
    uint16_t queue;
    uint32_t hash;
    uint16_t length;
    uint16_t vlan;
    uint16_t checksum;
    uint8_t flags;
    uint8_t type;
} uct_usnic_vic_cqe_t;

#endif
