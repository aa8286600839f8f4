/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef CHECK_NEIGHBOURS_H_
#define CHECK_NEIGHBOURS_H_

#include <ucs_ext/net/ip.h>

typedef enum {
    CHECK_NEIGHBOUR_ANSWERS, /* Also where the link needs no ARP */
    CHECK_NEIGHBOUR_UNSURE,  /* It once answered, and the kernel will ask again
                              */
    CHECK_NEIGHBOUR_SILENT
} check_neighbour_t;


/* A recent copy of the kernel's ARP and IPv6 neighbour table. Start from zero.
 */
typedef struct {
    struct nl_cache *cache;
    double expiry;
} check_neighbours_t;


check_neighbour_t check_neighbours_find(check_neighbours_t *neighbours,
                                        unsigned ifindex, const ucsx_ip_t *ip,
                                        double now);

void check_neighbours_cleanup(check_neighbours_t *neighbours);

#endif
