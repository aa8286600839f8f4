/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "neighbours.h"

#include <ucs_ext/net/netlink.h>

#include <netlink/route/neighbour.h>

/* Silent peers are judged together, so one copy serves many. */
#define CHECK_NEIGHBOURS_LIFETIME 0.2


static void check_neighbours_refresh(check_neighbours_t *neighbours, double now)
{
    struct nl_sock *sock;

    check_neighbours_cleanup(neighbours);
    neighbours->expiry = now + CHECK_NEIGHBOURS_LIFETIME;
    if (ucsx_netlink_open(&sock, NULL) == UCS_OK) {
        rtnl_neigh_alloc_cache(sock, &neighbours->cache);
        nl_socket_free(sock);
    }
}

check_neighbour_t check_neighbours_find(check_neighbours_t *neighbours,
                                        unsigned ifindex, const ucsx_ip_t *ip,
                                        double now)
{
    struct rtnl_neigh *neigh;
    struct nl_object *object;
    ucsx_ip_t found;

    if (now >= neighbours->expiry) {
        check_neighbours_refresh(neighbours, now);
    }

    if (neighbours->cache == NULL) {
        return CHECK_NEIGHBOUR_UNSURE;
    }

    for (object = nl_cache_get_first(neighbours->cache); object != NULL;
         object = nl_cache_get_next(object)) {
        neigh = (struct rtnl_neigh *)object;
        found = ucsx_netlink_ip(rtnl_neigh_get_dst(neigh));
        if (((unsigned)rtnl_neigh_get_ifindex(neigh) != ifindex) ||
            !ucsx_ip_equal(&found, ip)) {
            continue;
        }

        if (rtnl_neigh_get_state(neigh) & (NUD_INCOMPLETE | NUD_FAILED)) {
            return CHECK_NEIGHBOUR_SILENT;
        }

        if (rtnl_neigh_get_state(neigh) & (NUD_STALE | NUD_DELAY | NUD_PROBE)) {
            return CHECK_NEIGHBOUR_UNSURE;
        }
    }

    return CHECK_NEIGHBOUR_ANSWERS;
}

void check_neighbours_cleanup(check_neighbours_t *neighbours)
{
    nl_cache_free(neighbours->cache);
    neighbours->cache = NULL;
}
