/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "verdict.h"

#include <errno.h>
#include <string.h>


const char *check_verdict_code(check_verdict_t verdict)
{
    static const char *const codes[] = {[CHECK_NOT_PROBED]    = "not_probed",
                                        [CHECK_FINE]          = "fine",
                                        [CHECK_NO_ADDRESS]    = "no_address",
                                        [CHECK_NO_ROUTE]      = "no_route",
                                        [CHECK_NO_ARP]        = "no_arp_reply",
                                        [CHECK_NOT_LISTENING] = "not_listening",
                                        [CHECK_BLOCKED]       = "udp_blocked",
                                        [CHECK_SMALL_MTU]     = "small_mtu",
                                        [CHECK_LOSSY]         = "packet_loss"};

    return codes[verdict];
}

static void
check_words_no_route(const check_result_t *result, ucsx_reason_t *words)
{
    if (result->reporter.family != AF_UNSPEC) {
        ucsx_reason_set(words, "no route: the router %s has none to it",
                        ucsx_ip_str(&result->reporter).text);
    } else if (result->route.type == UCSX_ROUTE_NONE) {
        ucsx_reason_set(words, "%s", ucsx_route_error(&result->route));
    } else {
        ucsx_reason_set(words, "no route: %s", strerror(result->error));
    }
}

static void
check_words_no_arp(const check_result_t *result, ucsx_reason_t *words)
{
    if (result->reporter.family != AF_UNSPEC) {
        ucsx_reason_set(words,
                        "no ARP reply: the router %s cannot reach it; the host "
                        "is down or has another address",
                        ucsx_ip_str(&result->reporter).text);
    } else if (result->route.type == UCSX_ROUTE_GATEWAY) {
        ucsx_reason_set(words, "no ARP reply from the gateway %s on %s",
                        ucsx_ip_str(&result->route.gateway).text,
                        result->device);
    } else {
        ucsx_reason_set(words,
                        "no ARP reply on %s: the host is down, has another "
                        "address or is on another VLAN",
                        result->device);
    }
}

static void
check_words_blocked(const check_result_t *result, ucsx_reason_t *words)
{
    static const char start[] = "UDP blocked, probably by a firewall";

    if (result->reporter.family != AF_UNSPEC) {
        ucsx_reason_set(words, "%s: %s rejects it; open the port there", start,
                        ucsx_ip_str(&result->reporter).text);
    } else if (result->error != 0) {
        ucsx_reason_set(words, "%s: this host refuses to send it", start);
    } else if (result->route.type == UCSX_ROUTE_GATEWAY) {
        ucsx_reason_set(words,
                        "%s: nothing comes back; or the host is down or has no "
                        "route back",
                        start);
    } else {
        ucsx_reason_set(words,
                        "%s: it answers ARP, but nothing else comes back",
                        start);
    }
}

static void
check_words_not_probed(const check_result_t *result, ucsx_reason_t *words)
{
    if (result->error == ENOBUFS) {
        ucsx_reason_set(words,
                        "not probed: this host's neighbour table is full; "
                        "raise gc_thresh3 in net.ipv4.neigh.default or "
                        "net.ipv6.neigh.default");
    } else {
        ucsx_reason_set(words, "not probed: %s",
                        (result->error != 0) ? strerror(result->error) :
                                               "its prober ended early");
    }
}

void check_verdict_words(const check_result_t *result, ucsx_reason_t *words)
{
    switch (result->verdict) {
    case CHECK_FINE:
        ucsx_reason_set(words, "fine");
        break;
    case CHECK_NO_ROUTE:
        check_words_no_route(result, words);
        break;
    case CHECK_NO_ARP:
        check_words_no_arp(result, words);
        break;
    case CHECK_NOT_LISTENING:
        ucsx_reason_set(words,
                        "nothing listening: run ucx_fabrics_check --serve "
                        "there, unless a firewall rejects the port");
        break;
    case CHECK_BLOCKED:
        check_words_blocked(result, words);
        break;
    case CHECK_SMALL_MTU:
        ucsx_reason_set(
                words,
                "path MTU smaller than the interface's: %u works, but %s "
                "has %u",
                result->summary.mtu, result->device, result->device_mtu);
        break;
    case CHECK_LOSSY:
        ucsx_reason_set(
                words, "packet loss: %u of %u probes got no reply%s",
                result->summary.lost, result->summary.sent,
                result->summary.exact ? "" : ", and the path MTU is not known");
        break;
    default:
        check_words_not_probed(result, words);
        break;
    }
}
