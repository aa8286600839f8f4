/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_QP_H_
#define UCT_USNIC_VIC_QP_H_

/*
 * A queue pair. Its memory lasts from init to cleanup. Its place on the card
 * lasts from open to close, and has to be taken anew after a link event.
 */

#include "vic_context.h"
#include "vic_ring.h"
#include "vic_verbs.h"


typedef struct {
    uct_usnic_vic_ring_t wq;
    uct_usnic_vic_ring_t rq;
    uct_usnic_vic_context_t *context;
    unsigned max_frame; /* That a buffer holds */
    void *memory;
    size_t memory_size;
    uint32_t mr, send_cq, recv_cq;

    /* While it is open */
    volatile uint32_t *bar; /* Else NULL */
    uct_usnic_vic_grant_t grant;
    unsigned upsets; /* The context's count when it was opened */
    unsigned mtu;
} uct_usnic_vic_qp_t;


/* The sizes are powers of two that a ring can have. */
ucs_status_t uct_usnic_vic_qp_init(uct_usnic_vic_qp_t *qp,
                                   uct_usnic_vic_context_t *context,
                                   unsigned wq_size, unsigned rq_size,
                                   unsigned max_frame, ucsx_reason_t *reason);

/* Closes it too. */
void uct_usnic_vic_qp_cleanup(uct_usnic_vic_qp_t *qp);

/**
 * Starts empty rings for the address and port of a UDP socket.
 *
 * @return UCS_ERR_UNREACHABLE while the link is down.
 */
ucs_status_t uct_usnic_vic_qp_open(uct_usnic_vic_qp_t *qp, int socket_fd,
                                   ucsx_reason_t *reason);

/* Drops what the rings hold. The kernel's socket gets the port's packets again.
 */
void uct_usnic_vic_qp_close(uct_usnic_vic_qp_t *qp);

/* Waits, but not for long, until what was kicked has been sent. */
void uct_usnic_vic_qp_drain(uct_usnic_vic_qp_t *qp);

#endif
