/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCSX_NEIGH_H_
#define UCSX_NEIGH_H_

/*
 * Follows what the kernel knows of one link: its own MAC address, that of some
 * neighbours, and whether routes have changed. No call waits, and none needs a
 * privilege. The kernel looks for a neighbour only when a socket sends to it.
 * The caller serializes all calls on one table.
 */

#include "frame.h"

BEGIN_C_DECLS

typedef enum {
    UCSX_NEIGH_UNKNOWN, /* Not asked for yet, or not answered yet */
    UCSX_NEIGH_FAILED,  /* The last search had no answer */
    UCSX_NEIGH_STALE,   /* Usable, but checked only once a socket sends to it */
    UCSX_NEIGH_VALID
} ucsx_neigh_state_t;


typedef struct {
    ucsx_ip_t ip;
    uint8_t mac[UCSX_MAC_SIZE]; /* If stale or valid */
    ucsx_neigh_state_t state;
    unsigned refcount;
} ucsx_neigh_t;


/* What ucsx_neigh_table_poll() has found changed */
enum {
    UCSX_NEIGH_NEWS_NEIGHBOUR = UCS_BIT(0), /* Or the link's own MAC address */
    UCSX_NEIGH_NEWS_ROUTES    = UCS_BIT(1)
};


typedef struct ucsx_neigh_table ucsx_neigh_table_t;


/* It answers for the network namespace that it is created in. */
ucs_status_t ucsx_neigh_table_create(unsigned ifindex,
                                     ucsx_neigh_table_t **table_p,
                                     ucsx_reason_t *reason);

/* Also frees the neighbours that are still held. */
void ucsx_neigh_table_destroy(ucsx_neigh_table_t *table);

/* Reads the kernel's announcements, and returns UCSX_NEIGH_NEWS_ bits. */
unsigned ucsx_neigh_table_poll(ucsx_neigh_table_t *table);

/* The link's own address */
const uint8_t *ucsx_neigh_table_mac(const ucsx_neigh_table_t *table);

/* Polls keep the result up to date until it is put. NULL if out of memory. */
ucsx_neigh_t *ucsx_neigh_get(ucsx_neigh_table_t *table, const ucsx_ip_t *ip);

void ucsx_neigh_put(ucsx_neigh_table_t *table, ucsx_neigh_t *neigh);

END_C_DECLS

#endif
