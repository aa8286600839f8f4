/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "ip.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>


ucsx_ip_t ucsx_ip_make(int family, const void *bytes)
{
    ucsx_ip_t ip = {.family = AF_UNSPEC};

    if ((family == AF_INET) || (family == AF_INET6)) {
        ip.family = family;
        memcpy(ip.bytes, bytes, ucsx_ip_size(&ip));
    }

    return ip;
}

unsigned ucsx_ip_size(const ucsx_ip_t *ip)
{
    switch (ip->family) {
    case AF_INET:
        return sizeof(struct in_addr);
    case AF_INET6:
        return sizeof(struct in6_addr);
    default:
        return 0;
    }
}

bool ucsx_ip_equal(const ucsx_ip_t *ip1, const ucsx_ip_t *ip2)
{
    return memcmp(ip1, ip2, sizeof(*ip1)) == 0;
}

bool ucsx_ip_is_loopback(const ucsx_ip_t *ip)
{
    static const ucsx_subnet_t v4 = {{AF_INET, {127}}, 8};
    static const ucsx_subnet_t v6 = {{AF_INET6, {[15] = 1}}, 128};

    return ucsx_subnet_contains(&v4, ip) || ucsx_subnet_contains(&v6, ip);
}

bool ucsx_ip_is_link_local(const ucsx_ip_t *ip)
{
    static const ucsx_subnet_t v4 = {{AF_INET, {169, 254}}, 16};
    static const ucsx_subnet_t v6 = {{AF_INET6, {0xfe, 0x80}}, 10};

    return ucsx_subnet_contains(&v4, ip) || ucsx_subnet_contains(&v6, ip);
}

bool ucsx_ip_is_unicast(const ucsx_ip_t *ip)
{
    static const ucsx_subnet_t others[] = {
            {{AF_INET, {0}}, 32},
            {{AF_INET, {224}}, 4},
            {{AF_INET, {255, 255, 255, 255}}, 32},
            {{AF_INET6, {0}}, 128},
            {{AF_INET6, {0xff}}, 8},
    };
    size_t i;

    for (i = 0; i < ucs_static_array_size(others); ++i) {
        if (ucsx_subnet_contains(&others[i], ip)) {
            return false;
        }
    }

    return ip->family != AF_UNSPEC;
}

bool ucsx_ip_parse(const char *text, size_t length, ucsx_ip_t *ip)
{
    char copy[INET6_ADDRSTRLEN];

    if (length >= sizeof(copy)) {
        return false;
    }

    memcpy(copy, text, length);
    copy[length] = '\0';

    memset(ip, 0, sizeof(*ip));
    ip->family = (strchr(copy, ':') != NULL) ? AF_INET6 : AF_INET;
    return inet_pton(ip->family, copy, ip->bytes) == 1;
}

ucsx_ip_str_t ucsx_ip_str(const ucsx_ip_t *ip)
{
    ucsx_ip_str_t str = {"<no address>"};

    if (ip->family != AF_UNSPEC) {
        inet_ntop(ip->family, ip->bytes, str.text, sizeof(str.text));
    }

    return str;
}

bool ucsx_subnet_contains(const ucsx_subnet_t *subnet, const ucsx_ip_t *ip)
{
    unsigned whole = subnet->prefix_len / 8;
    unsigned rest  = subnet->prefix_len % 8;

    return (ip->family != AF_UNSPEC) && (ip->family == subnet->ip.family) &&
           (memcmp(ip->bytes, subnet->ip.bytes, whole) == 0) &&
           ((rest == 0) || (((ip->bytes[whole] ^ subnet->ip.bytes[whole]) >>
                             (8 - rest)) == 0));
}

ucsx_ip_t ucsx_subnet_base(const ucsx_subnet_t *subnet)
{
    ucsx_ip_t base = subnet->ip;
    unsigned bit;

    for (bit = subnet->prefix_len; bit < (8 * sizeof(base.bytes)); ++bit) {
        base.bytes[bit / 8] &= ~(0x80u >> (bit % 8));
    }

    return base;
}

ucs_status_t ucsx_subnet_parse(const char *text, ucsx_subnet_t *subnet,
                               ucsx_reason_t *reason)
{
    size_t length = strcspn(text, "/");
    const char *prefix;
    uint64_t bits;

    if (!ucsx_ip_parse(text, length, &subnet->ip)) {
        return UCSX_FAIL(reason, UCS_ERR_INVALID_ADDR,
                         "'%.*s' is not an IPv4 or IPv6 address", (int)length,
                         text);
    }

    bits = 8ul * ucsx_ip_size(&subnet->ip);
    if (text[length] == '/') {
        prefix = text + length + 1;
        if (!ucsx_parse_decimal(prefix, strlen(prefix), bits, &bits)) {
            return UCSX_FAIL(reason, UCS_ERR_INVALID_ADDR,
                             "'%s' is not a prefix length from 0 to %u", prefix,
                             (unsigned)bits);
        }
    }

    subnet->prefix_len = bits;
    return UCS_OK;
}

ucsx_ip_str_t ucsx_subnet_str(const ucsx_subnet_t *subnet)
{
    ucsx_ip_str_t str = ucsx_ip_str(&subnet->ip);
    size_t length     = strlen(str.text);

    snprintf(str.text + length, sizeof(str.text) - length, "/%u",
             subnet->prefix_len);
    return str;
}

ucsx_sockaddr_t
ucsx_sockaddr_make(const ucsx_ip_t *ip, uint16_t port, unsigned ifindex)
{
    ucsx_sockaddr_t addr;

    memset(&addr, 0, sizeof(addr));
    addr.sa.sa_family = ip->family;
    if (ip->family == AF_INET) {
        addr.in.sin_port = htons(port);
        memcpy(&addr.in.sin_addr, ip->bytes, sizeof(addr.in.sin_addr));
    } else if (ip->family == AF_INET6) {
        addr.in6.sin6_port     = htons(port);
        addr.in6.sin6_scope_id = ucsx_ip_is_link_local(ip) ? ifindex : 0;
        memcpy(&addr.in6.sin6_addr, ip->bytes, sizeof(addr.in6.sin6_addr));
    }

    return addr;
}

ucsx_ip_t ucsx_sockaddr_ip(const struct sockaddr *sa)
{
    if (sa->sa_family == AF_INET6) {
        return ucsx_ip_make(AF_INET6,
                            &((const struct sockaddr_in6 *)sa)->sin6_addr);
    }

    return ucsx_ip_make(sa->sa_family,
                        &((const struct sockaddr_in *)sa)->sin_addr);
}

uint16_t ucsx_sockaddr_port(const struct sockaddr *sa)
{
    /* Both families keep it at the same offset */
    return ntohs(((const struct sockaddr_in *)sa)->sin_port);
}

socklen_t ucsx_sockaddr_size(const struct sockaddr *sa)
{
    return (sa->sa_family == AF_INET6) ? sizeof(struct sockaddr_in6) :
                                         sizeof(struct sockaddr_in);
}

ucsx_ip_str_t ucsx_sockaddr_str(const struct sockaddr *sa)
{
    ucsx_ip_t ip                = ucsx_sockaddr_ip(sa);
    ucsx_ip_str_t host          = ucsx_ip_str(&ip);
    char scope[1 + IF_NAMESIZE] = "";
    ucsx_ip_str_t str;
    uint32_t ifindex;

    if (ip.family == AF_UNSPEC) {
        return host;
    }

    if (ip.family == AF_INET) {
        snprintf(str.text, sizeof(str.text), "%.15s:%u", host.text,
                 ucsx_sockaddr_port(sa));
        return str;
    }

    ifindex = ((const struct sockaddr_in6 *)sa)->sin6_scope_id;
    if (ifindex != 0) {
        scope[0] = '%';
        if (if_indextoname(ifindex, scope + 1) == NULL) {
            snprintf(scope + 1, IF_NAMESIZE, "%u", ifindex);
        }
    }

    snprintf(str.text, sizeof(str.text), "[%.45s%s]:%u", host.text, scope,
             ucsx_sockaddr_port(sa));
    return str;
}

bool ucsx_parse_decimal(const char *text, size_t length, uint64_t max,
                        uint64_t *value_p)
{
    uint64_t value = 0;
    size_t i;

    for (i = 0; i < length; ++i) {
        if ((text[i] < '0') || (text[i] > '9') ||
            __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text[i] - '0', &value)) {
            return false;
        }
    }

    if ((length == 0) || (value > max)) {
        return false;
    }

    *value_p = value;
    return true;
}
