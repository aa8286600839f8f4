/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCSX_IP_H_
#define UCSX_IP_H_

#include "reason.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

BEGIN_C_DECLS

/* An IP address. Unused bytes are zero, so it can be hashed as it is. */
typedef struct {
    uint8_t family; /* AF_INET, AF_INET6, or AF_UNSPEC for none */
    uint8_t bytes[16];
} ucsx_ip_t;


/* An address with its prefix length. The host bits may be set. */
typedef struct {
    ucsx_ip_t ip;
    uint8_t prefix_len;
} ucsx_subnet_t;


/* An IP socket address, in 28 bytes rather than sockaddr_storage's 128 */
typedef union {
    struct sockaddr sa;
    struct sockaddr_in in;
    struct sockaddr_in6 in6;
} ucsx_sockaddr_t;


/* Returned by value, so ucsx_ip_str(ip).text can be a printf argument. */
typedef struct {
    char text[80];
} ucsx_ip_str_t;


/* @a bytes is in network order. Another family than IP gives AF_UNSPEC. */
ucsx_ip_t ucsx_ip_make(int family, const void *bytes);

/* 4, 16, or 0 for no address */
unsigned ucsx_ip_size(const ucsx_ip_t *ip);

bool ucsx_ip_equal(const ucsx_ip_t *ip1, const ucsx_ip_t *ip2);

bool ucsx_ip_is_loopback(const ucsx_ip_t *ip);

/* 169.254.0.0/16 or fe80::/10 */
bool ucsx_ip_is_link_local(const ucsx_ip_t *ip);

/* Whether it can name one host: not the wildcard, multicast or broadcast */
bool ucsx_ip_is_unicast(const ucsx_ip_t *ip);

/* Parses the @a length characters at @a text as a numeric address. */
bool ucsx_ip_parse(const char *text, size_t length, ucsx_ip_t *ip);

ucsx_ip_str_t ucsx_ip_str(const ucsx_ip_t *ip);


bool ucsx_subnet_contains(const ucsx_subnet_t *subnet, const ucsx_ip_t *ip);

/* The subnet's address with the host bits cleared */
ucsx_ip_t ucsx_subnet_base(const ucsx_subnet_t *subnet);

/* Parses "10.0.0.0/8" or "fd00::/64". A bare address is a subnet of one. */
ucs_status_t ucsx_subnet_parse(const char *text, ucsx_subnet_t *subnet,
                               ucsx_reason_t *reason);

ucsx_ip_str_t ucsx_subnet_str(const ucsx_subnet_t *subnet);


/* @a port is in host order. @a ifindex is kept for IPv6 link-local only. */
ucsx_sockaddr_t
ucsx_sockaddr_make(const ucsx_ip_t *ip, uint16_t port, unsigned ifindex);

ucsx_ip_t ucsx_sockaddr_ip(const struct sockaddr *sa);

/* In host order */
uint16_t ucsx_sockaddr_port(const struct sockaddr *sa);

socklen_t ucsx_sockaddr_size(const struct sockaddr *sa);

/* "10.0.0.1:7000" or "[fe80::1%eth0]:7000" */
ucsx_ip_str_t ucsx_sockaddr_str(const struct sockaddr *sa);


/* Parses @a length decimal digits, with no sign or blank, up to @a max. */
bool ucsx_parse_decimal(const char *text, size_t length, uint64_t max,
                        uint64_t *value_p);

END_C_DECLS

#endif
