/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "netlink.h"


ucs_status_t ucsx_netlink_open(struct nl_sock **sock_p, ucsx_reason_t *reason)
{
    struct nl_sock *sock = nl_socket_alloc();
    int ret;

    if (sock == NULL) {
        return UCSX_FAIL(reason, UCS_ERR_NO_MEMORY,
                         "failed to allocate a netlink socket");
    }

    /* The kernel queues its reply during our call. libnl overlooks the failure
     * of some requests, and would wait for ever. */
    ret = nl_connect(sock, NETLINK_ROUTE);
    ret = (ret < 0) ? ret : nl_socket_set_nonblocking(sock);
    if (ret < 0) {
        ucsx_reason_set(reason, "failed to open a netlink socket: %s (%m)",
                        nl_geterror(ret));
        nl_socket_free(sock);
        return UCS_ERR_IO_ERROR;
    }

    *sock_p = sock;
    return UCS_OK;
}

ucsx_ip_t ucsx_netlink_ip(const struct nl_addr *addr)
{
    if ((addr == NULL) || (nl_addr_get_len(addr) == 0)) {
        return ucsx_ip_make(AF_UNSPEC, NULL);
    }

    return ucsx_ip_make(nl_addr_get_family(addr),
                        nl_addr_get_binary_addr(addr));
}
