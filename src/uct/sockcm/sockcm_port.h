/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_PORT_H_
#define UCT_SOCKCM_PORT_H_

#include <ucs_ext/net/ip.h>

/*
 * UCP makes every CM of UCX_SOCKADDR_TLS_PRIORITY listen on one port, and the
 * default list has sockcm behind tcp. Only one of the two can have the port.
 */

/*
 * Marks a listening socket as sockcm's. Fails if the list has tcp behind
 * sockcm: tcp would find every port busy, and UCP would try ports for ever.
 */
ucs_status_t uct_sockcm_port_claim(int fd);

/* Whether it is another CM of this process that may be listening there. */
bool uct_sockcm_port_is_taken_here(const ucsx_sockaddr_t *address);

#endif
