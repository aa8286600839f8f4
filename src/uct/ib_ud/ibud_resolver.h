/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_IBUD_RESOLVER_H_
#define UCT_IBUD_RESOLVER_H_

/*
 * Creates address handles on threads that live only while there is work. On
 * RoCE ibv_create_ah() waits for ARP: a second, if the peer is absent.
 */

#include "ibud_device.h"

#include <ucs/datastruct/queue_types.h>

BEGIN_C_DECLS

/* The resolver's from the submit until the collect */
typedef struct {
    ucs_queue_elem_t queue;
    struct ibv_ah_attr attr;
    bool doubtful; /* It has failed before, so it is likely to be slow */
    struct ibv_ah *ah;
    int error;
} uct_ibud_query_t;


/* Queries wait apart by doubtful, and each kind has its own threads. */
typedef struct {
    struct uct_ibud_resolver *resolver;
    ucs_queue_head_t waiting;
    unsigned num_threads;
} uct_ibud_lane_t;


typedef struct uct_ibud_resolver {
    struct ibv_pd *pd;
    uct_ibud_mailbox_t *mailbox; /* Hears of each answer */
    pthread_mutex_t lock;        /* Guards the rest */
    pthread_cond_t thread_ended;
    uct_ibud_lane_t lanes[2];
    ucs_queue_head_t answered;
} uct_ibud_resolver_t;


void uct_ibud_resolver_init(uct_ibud_resolver_t *resolver, struct ibv_pd *pd,
                            uct_ibud_mailbox_t *mailbox);

/* Waits for the queries that have begun. All are then their owners' again. */
void uct_ibud_resolver_cleanup(uct_ibud_resolver_t *resolver);

void uct_ibud_resolver_submit(uct_ibud_resolver_t *resolver,
                              uct_ibud_query_t *query);

/* The next answered query, or NULL */
uct_ibud_query_t *uct_ibud_resolver_collect(uct_ibud_resolver_t *resolver);

/* Answers it on the calling thread. */
void uct_ibud_query_run(uct_ibud_query_t *query, struct ibv_pd *pd);

END_C_DECLS

#endif
