/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "neigh.h"
#include "hash.h"
#include "netlink.h"

#include <ucs/datastruct/khash.h>
#include <ucs/debug/memtrack_int.h>

#include <linux/neighbour.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <string.h>

/* A link that never stops changing must not hold up the caller. */
#define UCSX_NEIGH_MAX_READS 256

#define UCSX_NEIGH_HASH(_ip) ucsx_hash(0, _ip, sizeof(ucsx_ip_t))

/* Each key points into its value. */
KHASH_INIT(ucsx_neigh, const ucsx_ip_t *, ucsx_neigh_t *, 1, UCSX_NEIGH_HASH,
           ucsx_ip_equal)


/* It mirrors all of the link's neighbours, so a new peer costs no question. */
struct ucsx_neigh_table {
    struct nl_sock *sock; /* Answers and announcements, in one order */
    khash_t(ucsx_neigh) neighs;
    unsigned ifindex;
    unsigned news;
    bool outdated; /* Announcements were lost */
    uint8_t mac[UCSX_MAC_SIZE];
};


static ucsx_neigh_t *
ucsx_neigh_find(const ucsx_neigh_table_t *table, const ucsx_ip_t *ip)
{
    khiter_t iter = kh_get(ucsx_neigh, &table->neighs, ip);

    return (iter == kh_end(&table->neighs)) ? NULL :
                                              kh_value(&table->neighs, iter);
}

ucsx_neigh_t *ucsx_neigh_get(ucsx_neigh_table_t *table, const ucsx_ip_t *ip)
{
    ucsx_neigh_t *neigh = ucsx_neigh_find(table, ip);
    khiter_t iter;
    int ret;

    if (neigh == NULL) {
        neigh = ucs_calloc(1, sizeof(*neigh), "ucsx_neigh");
        if (neigh == NULL) {
            return NULL;
        }

        neigh->ip = *ip;
        iter      = kh_put(ucsx_neigh, &table->neighs, &neigh->ip, &ret);
        if (ret == UCS_KH_PUT_FAILED) {
            ucs_free(neigh);
            return NULL;
        }
        kh_value(&table->neighs, iter) = neigh;
    }

    ++neigh->refcount;
    return neigh;
}

void ucsx_neigh_put(ucsx_neigh_table_t *table, ucsx_neigh_t *neigh)
{
    if ((--neigh->refcount == 0) && (neigh->state < UCSX_NEIGH_STALE)) {
        kh_del(ucsx_neigh, &table->neighs,
               kh_get(ucsx_neigh, &table->neighs, &neigh->ip));
        ucs_free(neigh);
    }
}

/* The attribute's value, if it has the expected size */
static const void *
ucsx_neigh_attr(struct nlmsghdr *hdr, int hdrlen, int type, int size)
{
    const struct nlattr *attr = nlmsg_find_attr(hdr, hdrlen, type);

    return ((attr != NULL) && (nla_len(attr) == size)) ? nla_data(attr) : NULL;
}

static ucsx_neigh_state_t ucsx_neigh_state(const struct nlmsghdr *hdr,
                                           ucsx_neigh_state_t old, bool has_mac)
{
    const struct ndmsg *ndm = nlmsg_data(hdr);

    if (hdr->nlmsg_type == RTM_DELNEIGH) {
        return UCSX_NEIGH_UNKNOWN;
    }

    /* A known neighbour also fails when it is deleted, or has moved to another
     * MAC address. Only the search that follows tells whether it is gone. */
    if (ndm->ndm_state & NUD_FAILED) {
        return (old >= UCSX_NEIGH_STALE) ? UCSX_NEIGH_UNKNOWN :
                                           UCSX_NEIGH_FAILED;
    }

    if (!has_mac) {
        return UCSX_NEIGH_UNKNOWN;
    }

    return (ndm->ndm_state & NUD_STALE) ? UCSX_NEIGH_STALE : UCSX_NEIGH_VALID;
}

static void ucsx_neigh_on_neigh(ucsx_neigh_table_t *table, struct nlmsghdr *hdr)
{
    const struct ndmsg *ndm = nlmsg_data(hdr);
    const void *dst, *mac;
    ucsx_neigh_t *neigh;
    ucsx_ip_t ip;

    if (!nlmsg_valid_hdr(hdr, sizeof(*ndm)) ||
        ((unsigned)ndm->ndm_ifindex != table->ifindex) ||
        (ndm->ndm_flags & NTF_PROXY) ||
        ((ndm->ndm_family != AF_INET) && (ndm->ndm_family != AF_INET6))) {
        return;
    }

    ip.family = ndm->ndm_family;
    dst = ucsx_neigh_attr(hdr, sizeof(*ndm), NDA_DST, (int)ucsx_ip_size(&ip));
    mac = ucsx_neigh_attr(hdr, sizeof(*ndm), NDA_LLADDR, UCSX_MAC_SIZE);
    if (dst == NULL) {
        return;
    }

    ip    = ucsx_ip_make(ndm->ndm_family, dst);
    neigh = ucsx_neigh_get(table, &ip);
    if (neigh == NULL) {
        return;
    }

    neigh->state = ucsx_neigh_state(hdr, neigh->state, mac != NULL);
    if (mac != NULL) {
        memcpy(neigh->mac, mac, UCSX_MAC_SIZE);
    }
    if (neigh->refcount > 1) {
        table->news |= UCSX_NEIGH_NEWS_NEIGHBOUR;
    }
    ucsx_neigh_put(table, neigh);
}

static void ucsx_neigh_on_link(ucsx_neigh_table_t *table, struct nlmsghdr *hdr)
{
    const struct ifinfomsg *ifi = nlmsg_data(hdr);
    const void *mac;

    if (!nlmsg_valid_hdr(hdr, sizeof(*ifi)) ||
        ((unsigned)ifi->ifi_index != table->ifindex)) {
        return;
    }

    mac = ucsx_neigh_attr(hdr, sizeof(*ifi), IFLA_ADDRESS, UCSX_MAC_SIZE);
    if (mac != NULL) {
        memcpy(table->mac, mac, UCSX_MAC_SIZE);
        table->news |= UCSX_NEIGH_NEWS_NEIGHBOUR;
    }
}

static int ucsx_neigh_on_message(struct nl_msg *msg, void *arg)
{
    struct nlmsghdr *hdr      = nlmsg_hdr(msg);
    ucsx_neigh_table_t *table = arg;

    if ((hdr->nlmsg_type == RTM_NEWNEIGH) ||
        (hdr->nlmsg_type == RTM_DELNEIGH)) {
        ucsx_neigh_on_neigh(table, hdr);
        return NL_OK;
    }

    if (hdr->nlmsg_type == RTM_NEWLINK) {
        ucsx_neigh_on_link(table, hdr);
    }

    /* Links count too: IPv4 routes go down with theirs, unannounced. */
    table->news |= UCSX_NEIGH_NEWS_ROUTES;
    return NL_OK;
}

/* Tells whether it has read all that there is. The kernel writes each part of a
 * dump as the one before is read, so this never leaves one half done. */
static bool ucsx_neigh_table_read(ucsx_neigh_table_t *table)
{
    unsigned count;
    int ret;

    for (count = 0; count < UCSX_NEIGH_MAX_READS; ++count) {
        ret = nl_recvmsgs_default(table->sock);
        if (ret == -NLE_AGAIN) {
            return true;
        }

        if (ret < 0) {
            table->outdated = true;
        }
    }
    return false;
}

/* Forgets all, and asks again. */
static void ucsx_neigh_table_reload(ucsx_neigh_table_t *table)
{
    struct ifinfomsg ifi = {.ifi_index = (int)table->ifindex};
    struct ndmsg ndm     = {.ndm_family = AF_UNSPEC};
    ucsx_neigh_t *neigh;

    kh_foreach_value(&table->neighs, neigh, {
        neigh->state = UCSX_NEIGH_UNKNOWN;
        ++neigh->refcount;
        ucsx_neigh_put(table, neigh);
    });

    table->news |= UCSX_NEIGH_NEWS_NEIGHBOUR | UCSX_NEIGH_NEWS_ROUTES;
    table->outdated = (nl_send_simple(table->sock, RTM_GETLINK, 0, &ifi,
                                      sizeof(ifi)) < 0) ||
                      (nl_send_simple(table->sock, RTM_GETNEIGH, NLM_F_DUMP,
                                      &ndm, sizeof(ndm)) < 0);
    ucsx_neigh_table_read(table);
}

unsigned ucsx_neigh_table_poll(ucsx_neigh_table_t *table)
{
    table->news = 0;
    if (ucsx_neigh_table_read(table) && table->outdated) {
        ucsx_neigh_table_reload(table);
    }
    return table->news;
}

const uint8_t *ucsx_neigh_table_mac(const ucsx_neigh_table_t *table)
{
    return table->mac;
}

static int ucsx_neigh_table_listen(ucsx_neigh_table_t *table)
{
    int ret;

    nl_socket_disable_seq_check(table->sock);
    nl_socket_disable_auto_ack(table->sock);
    ret = nl_socket_modify_cb(table->sock, NL_CB_VALID, NL_CB_CUSTOM,
                              ucsx_neigh_on_message, table);
    if (ret < 0) {
        return ret;
    }

    return nl_socket_add_memberships(table->sock, RTNLGRP_NEIGH, RTNLGRP_LINK,
                                     RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE,
                                     RTNLGRP_IPV6_ROUTE, RTNLGRP_IPV6_RULE, 0);
}

ucs_status_t ucsx_neigh_table_create(unsigned ifindex,
                                     ucsx_neigh_table_t **table_p,
                                     ucsx_reason_t *reason)
{
    ucsx_neigh_table_t *table = ucs_calloc(1, sizeof(*table), "ucsx_neighs");
    ucs_status_t status;
    int ret;

    if (table == NULL) {
        return UCSX_FAIL(reason, UCS_ERR_NO_MEMORY,
                         "failed to allocate the neighbour table");
    }

    status = ucsx_netlink_open(&table->sock, reason);
    if (status != UCS_OK) {
        ucs_free(table);
        return status;
    }

    table->ifindex = ifindex;
    kh_init_inplace(ucsx_neigh, &table->neighs);
    ret = ucsx_neigh_table_listen(table);
    if (ret < 0) {
        ucsx_neigh_table_destroy(table);
        return UCSX_FAIL(reason, UCS_ERR_IO_ERROR,
                         "failed to follow neighbours and routes: %s",
                         nl_geterror(ret));
    }

    ucsx_neigh_table_reload(table);
    *table_p = table;
    return UCS_OK;
}

void ucsx_neigh_table_destroy(ucsx_neigh_table_t *table)
{
    ucsx_neigh_t *neigh;

    kh_foreach_value(&table->neighs, neigh, ucs_free(neigh));
    kh_destroy_inplace(ucsx_neigh, &table->neighs);
    nl_socket_free(table->sock);
    ucs_free(table);
}
