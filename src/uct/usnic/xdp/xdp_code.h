/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_XDP_CODE_H_
#define UCT_USNIC_XDP_CODE_H_

/* The XDP program, and the memory that it shares with the ranks. */

#include <linux/bpf.h>
#include <stdint.h>

/* Ranks share a program by its name, so a change in this file, or in what the
 * program does, needs a new one. */
#define UCT_USNIC_XDP_PROG_NAME "ucx_fabrics_1"

#define UCT_USNIC_XDP_MAX_QUEUES 256
#define UCT_USNIC_XDP_MAX_INSNS  96

/* A buffer, and the largest frame that the kernel can put in it */
#define UCT_USNIC_XDP_CHUNK     2048
#define UCT_USNIC_XDP_MAX_FRAME (UCT_USNIC_XDP_CHUNK - XDP_PACKET_HEADROOM)


/* A frame too large for the ring, such as a whole GSO batch on a virtual link,
 * goes to the kernel's socket. Those behind it must follow, or they would
 * overtake it and make it look lost. */
enum {
    UCT_USNIC_XDP_DIVERT_OFF,
    UCT_USNIC_XDP_DIVERT_SEEN, /* Stored by the rank */
    UCT_USNIC_XDP_DIVERT_NEW   /* Stored by the program, for each such frame */
};


/* What the owner of a queue receives there, in network order */
typedef struct {
    uint32_t ipv4;
    uint32_t ipv6[4];
    uint32_t port;
    uint32_t divert;
    uint32_t padding[9]; /* A cache line for each rank */
} uct_usnic_xdp_slot_t;


/**
 * Writes the program, and returns its length. Both maps are indexed by queue.
 *
 * @param slots_fd    An array of uct_usnic_xdp_slot_t.
 * @param sockets_fd  A map of AF_XDP sockets.
 */
unsigned uct_usnic_xdp_code(int slots_fd, int sockets_fd,
                            struct bpf_insn insns[UCT_USNIC_XDP_MAX_INSNS]);

#endif
