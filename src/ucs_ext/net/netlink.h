/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCSX_NETLINK_H_
#define UCSX_NETLINK_H_

/* Kept apart from the other headers, whose users need none of libnl. */

#include "ip.h"

#include <netlink/addr.h>
#include <netlink/netlink.h>


/* Opens a routing socket. Close it with nl_socket_free(). */
ucs_status_t ucsx_netlink_open(struct nl_sock **sock_p, ucsx_reason_t *reason);


/* AF_UNSPEC if @a addr is NULL, empty or not IP */
ucsx_ip_t ucsx_netlink_ip(const struct nl_addr *addr);

#endif
