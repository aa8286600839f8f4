/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_VERBS_H_
#define UCT_USNIC_VIC_VERBS_H_

/*
 * The commands of the uverbs device. libibverbs has no provider for usNIC, so
 * they are written to it directly. Those that return an int give 0 or an errno.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UCT_USNIC_VIC_ABI_VERSION 4


/* Objects that one command destroys by their handle */
typedef enum {
    UCT_USNIC_VIC_OBJECT_PD,
    UCT_USNIC_VIC_OBJECT_MR,
    UCT_USNIC_VIC_OBJECT_CQ,
    UCT_USNIC_VIC_OBJECT_QP
} uct_usnic_vic_object_t;


/* A queue pair, and its hardware queues as numbers within the VF */
typedef struct {
    uint32_t handle;
    uint32_t vf;
    uint32_t bar_size;
    uint32_t wq, rq, send_cq, recv_cq;
} uct_usnic_vic_grant_t;


int uct_usnic_vic_get_context(int fd, int *event_fd_p);

/* ENETDOWN unless the port has a link and an address */
int uct_usnic_vic_query_port(int fd, unsigned *mtu_p);

int uct_usnic_vic_alloc_pd(int fd, uint32_t *pd_p);

/* The card then reaches the pages at their virtual addresses. */
int uct_usnic_vic_reg_mr(int fd, uint32_t pd, void *address, size_t length,
                         uint32_t *mr_p);

/* Only a handle: the hardware's CQ comes with the queue pair. */
int uct_usnic_vic_create_cq(int fd, unsigned size, uint32_t *cq_p);

/* From now on, the card takes what the network sends to @a socket_fd. */
int uct_usnic_vic_create_qp(int fd, uint32_t pd, uint32_t send_cq,
                            uint32_t recv_cq, int socket_fd,
                            uct_usnic_vic_grant_t *grant);

/* Takes a new queue pair through the states that lead to "ready to send". */
int uct_usnic_vic_ready_qp(int fd, uint32_t qp);

void uct_usnic_vic_destroy(int fd, uct_usnic_vic_object_t kind,
                           uint32_t handle);

#endif
