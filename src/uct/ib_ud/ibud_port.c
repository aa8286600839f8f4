/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "ibud_port.h"

#include <ucs/config/parser.h>
#include <ucs/sys/string.h>

#include <endian.h>
#include <errno.h>
#include <string.h>

/* Only privileged processes may use a qkey with this bit. */
#define UCT_IBUD_QKEY_CONTROLLED 0x80000000u

/* An address handle holds the index in 8 bits. */
#define UCT_IBUD_MAX_GIDS 256


const char *uct_ibud_gid_type_name(unsigned type)
{
    switch (type) {
    case IBV_GID_TYPE_IB:
        return "InfiniBand";
    case IBV_GID_TYPE_ROCE_V1:
        return "RoCE v1";
    case IBV_GID_TYPE_ROCE_V2:
        return "RoCE v2";
    default:
        return "an unknown link";
    }
}

ucsx_ip_t uct_ibud_gid_ip(const union ibv_gid *gid)
{
    struct in6_addr in6;

    memcpy(&in6, gid->raw, sizeof(in6));
    return IN6_IS_ADDR_V4MAPPED(&in6) ? ucsx_ip_make(AF_INET, gid->raw + 12) :
                                        ucsx_ip_make(AF_INET6, gid->raw);
}

uct_ibud_gid_class_t
uct_ibud_port_gid_class(const uct_ibud_port_t *port, const union ibv_gid *gid)
{
    if (!uct_ibud_port_is_roce(port)) {
        return UCT_IBUD_GID_GLOBAL;
    }

    if (uct_ibud_gid_ip(gid).family == AF_INET) {
        return UCT_IBUD_GID_IPV4;
    }

    return (gid->global.subnet_prefix == htobe64(UINT64_C(0xfe80) << 48)) ?
                   UCT_IBUD_GID_LINK_LOCAL :
                   UCT_IBUD_GID_GLOBAL;
}

double uct_ibud_port_bandwidth(unsigned width, unsigned speed, bool is_roce)
{
    /* Both codes are single bits. Gb/s in a lane, after the line code; Ethernet
     * drivers pick the codes whose nominal rate is the link's. */
    static const unsigned lanes[] = {1, 4, 8, 12, 2};
    /*                               SDR  DDR QDR FDR10 FDR EDR HDR NDR */
    static const double rates[][8] = {{2, 4, 8, 10, 13.64, 25, 50, 100},
                                      {2.5, 5, 10, 10, 14, 25, 50, 100}};
    unsigned width_bit             = ucs_ilog2_or0(width);
    unsigned speed_bit             = ucs_min(ucs_ilog2_or0(speed), 7u);

    return rates[is_roce][speed_bit] * 1e9 / 8 *
           ((width_bit < ucs_static_array_size(lanes)) ? lanes[width_bit] : 1);
}

static bool uct_ibud_port_query(const uct_ibud_device_t *device, unsigned num,
                                struct ibv_port_attr *attr)
{
    return (ibv_query_port(device->context, num, attr) == 0) &&
           (attr->state == IBV_PORT_ACTIVE) &&
           (attr->active_mtu >= IBV_MTU_256) &&
           (attr->active_mtu <= IBV_MTU_4096);
}

bool uct_ibud_port_is_active(const uct_ibud_device_t *device, unsigned num)
{
    struct ibv_port_attr attr;

    return uct_ibud_port_query(device, num, &attr);
}

/* Gives the valid entries in turn. Start with *index_p at 0. */
static bool uct_ibud_port_next_gid(const uct_ibud_port_t *port,
                                   const struct ibv_port_attr *attr,
                                   int *index_p, struct ibv_gid_entry *entry)
{
    while (*index_p < ucs_min(attr->gid_tbl_len, UCT_IBUD_MAX_GIDS)) {
        if ((ibv_query_gid_ex(port->device->context, port->num, (*index_p)++,
                              entry, 0) == 0) &&
            uct_ibud_gid_is_set(&entry->gid)) {
            return true;
        }
    }

    return false;
}

static bool uct_ibud_port_gid_is_allowed(const struct ibv_gid_entry *entry,
                                         const uct_ibud_port_config_t *config)
{
    ucsx_ip_t ip = uct_ibud_gid_ip(&entry->gid);
    ucsx_subnet_t subnet;
    unsigned i;

    if ((config->gid_index != UCS_ULUNITS_AUTO) &&
        (config->gid_index != entry->gid_index)) {
        return false;
    }

    if (entry->gid_type == IBV_GID_TYPE_IB) {
        return true;
    }

    if ((config->roce_version != UCT_IBUD_ROCE_AUTO) &&
        ((config->roce_version == UCT_IBUD_ROCE_V2) !=
         (entry->gid_type == IBV_GID_TYPE_ROCE_V2))) {
        return false;
    }

    for (i = 0; i < config->subnets.count; ++i) {
        if ((ucsx_subnet_parse(config->subnets.names[i], &subnet, NULL) ==
             UCS_OK) &&
            ucsx_subnet_contains(&subnet, &ip)) {
            return true;
        }
    }

    return config->subnets.count == 0;
}

/* Takes the first GID of each class, among those of the newest RoCE version. */
static bool uct_ibud_port_choose_gids(uct_ibud_port_t *port,
                                      const struct ibv_port_attr *attr,
                                      const uct_ibud_port_config_t *config)
{
    bool found = false;
    int index  = 0;
    struct ibv_gid_entry entry;
    uct_ibud_gid_t *slot;
    ucsx_ip_t ip;

    while (uct_ibud_port_next_gid(port, attr, &index, &entry)) {
        if (!uct_ibud_port_gid_is_allowed(&entry, config) ||
            (entry.gid_type < port->type)) {
            continue;
        }

        if (entry.gid_type > port->type) {
            port->type = entry.gid_type;
            memset(port->gids, 0, sizeof(port->gids));
        }

        /* A self-assigned IPv4 address gives way to a real one. */
        slot  = &port->gids[uct_ibud_port_gid_class(port, &entry.gid)];
        ip    = uct_ibud_gid_ip(&slot->gid);
        found = true;
        if (!uct_ibud_gid_is_set(&slot->gid) ||
            ((ip.family == AF_INET) && ucsx_ip_is_link_local(&ip))) {
            *slot = (uct_ibud_gid_t){entry.gid, entry.gid_index,
                                     entry.ndev_ifindex};
        }
    }

    return found;
}

/* @a wanted is 0 for any partition. Full membership is preferred. */
static bool uct_ibud_port_choose_pkey(uct_ibud_port_t *port,
                                      const struct ibv_port_attr *attr,
                                      unsigned wanted)
{
    bool found = false;
    unsigned index, pkey;
    __be16 entry;

    for (index = 0; index < attr->pkey_tbl_len; ++index) {
        if (ibv_query_pkey(port->device->context, port->num, (int)index,
                           &entry) != 0) {
            continue;
        }

        pkey = be16toh(entry);
        if (((pkey & UCT_IBUD_PKEY_MASK) == 0) ||
            ((wanted != 0) && ((pkey ^ wanted) & UCT_IBUD_PKEY_MASK)) ||
            (found && !(pkey & UCT_IBUD_PKEY_FULL))) {
            continue;
        }

        port->pkey       = pkey;
        port->pkey_index = index;
        found            = true;
        if (pkey & UCT_IBUD_PKEY_FULL) {
            break;
        }
    }

    return found;
}

static ucs_status_t
uct_ibud_port_check_config(const uct_ibud_port_config_t *config,
                           ucsx_reason_t *reason)
{
    const char *bad = NULL;
    ucsx_subnet_t subnet;
    ucsx_reason_t why;
    unsigned i;

    for (i = 0; i < config->subnets.count; ++i) {
        if (ucsx_subnet_parse(config->subnets.names[i], &subnet, &why) !=
            UCS_OK) {
            return UCSX_FAIL(reason, UCS_ERR_INVALID_PARAM,
                             "UCX_IB_UD_SUBNETS: %s", why.text);
        }
    }

    if (config->sl > 15) {
        bad = "SL must be from 0 to 15";
    } else if (config->traffic_class > UINT8_MAX) {
        bad = "TRAFFIC_CLASS must be from 0 to 255";
    } else if (config->qkey & UCT_IBUD_QKEY_CONTROLLED) {
        bad = "QKEY must be below 0x80000000";
    } else if ((config->pkey != UCS_HEXUNITS_AUTO) &&
               ((config->pkey > UINT16_MAX) ||
                !(config->pkey & UCT_IBUD_PKEY_MASK))) {
        bad = "PKEY must be from 0x1 to 0xffff, and not 0x8000";
    }

    return (bad == NULL) ? UCS_OK :
                           UCSX_FAIL(reason, UCS_ERR_INVALID_PARAM,
                                     "UCX_IB_UD_%s", bad);
}

static bool uct_ibud_port_find(uct_ibud_port_t *port, const char *name)
{
    unsigned num;

    for (num = 1; num <= port->device->attr.orig_attr.phys_port_cnt; ++num) {
        port->num = num;
        snprintf(port->name, sizeof(port->name), "%s:%u", port->device->name,
                 port->num);
        if (strcmp(port->name, name) == 0) {
            return true;
        }
    }

    return false;
}

ucs_status_t uct_ibud_port_init(uct_ibud_port_t *port,
                                uct_ibud_device_t *device, const char *name,
                                const uct_ibud_port_config_t *config,
                                ucsx_reason_t *reason)
{
    unsigned pkey = (config->pkey == UCS_HEXUNITS_AUTO) ? 0 : config->pkey;
    struct ibv_port_attr attr;
    ucs_status_t status;

    status = uct_ibud_port_check_config(config, reason);
    if (status != UCS_OK) {
        return status;
    }

    *port = (uct_ibud_port_t){.device        = device,
                              .type          = IBV_GID_TYPE_IB,
                              .qkey          = config->qkey,
                              .sl            = config->sl,
                              .traffic_class = config->traffic_class};
    if (!uct_ibud_port_find(port, name) ||
        !uct_ibud_port_query(device, port->num, &attr)) {
        return UCSX_FAIL(reason, UCS_ERR_NO_DEVICE,
                         "it is not an active port of %s", device->name);
    }

    if (!uct_ibud_port_choose_gids(port, &attr, config)) {
        return UCSX_FAIL(reason, UCS_ERR_NO_DEVICE,
                         "it has no GID that UCX_IB_UD_ROCE_VERSION, "
                         "UCX_IB_UD_SUBNETS and UCX_IB_UD_GID_INDEX allow "
                         "(ibv_devinfo -v lists them)");
    }

    if (!uct_ibud_port_choose_pkey(port, &attr, pkey)) {
        return UCSX_FAIL(reason, UCS_ERR_NO_DEVICE,
                         "it is in no partition that UCX_IB_UD_PKEY allows");
    }

    port->lid    = uct_ibud_port_is_roce(port) ? 0 : attr.lid;
    port->mtu    = 128u << attr.active_mtu;
    port->global = uct_ibud_port_is_roce(port) || config->global ||
                   (attr.flags & IBV_QPF_GRH_REQUIRED);
    port->bandwidth = uct_ibud_port_bandwidth(
            attr.active_width, attr.active_speed, uct_ibud_port_is_roce(port));
    return UCS_OK;
}

/* Peers know the GIDs that we chose, so no other can take their place. */
static bool uct_ibud_port_follow_gids(uct_ibud_port_t *port,
                                      const struct ibv_port_attr *attr)
{
    bool found = false;
    int index  = 0;
    struct ibv_gid_entry entry;
    uct_ibud_gid_t *slot;

    port->lost_gids = UCS_MASK(UCT_IBUD_GID_LAST);
    while (uct_ibud_port_next_gid(port, attr, &index, &entry)) {
        slot = &port->gids[uct_ibud_port_gid_class(port, &entry.gid)];
        if ((entry.gid_type == port->type) &&
            uct_ibud_gid_equal(&entry.gid, &slot->gid) &&
            (entry.ndev_ifindex == slot->ifindex)) {
            port->lost_gids &= ~UCS_BIT(slot - port->gids);
            slot->index = entry.gid_index;
            found       = true;
        }
    }

    return found;
}

int uct_ibud_port_refresh(uct_ibud_port_t *port, ucsx_reason_t *reason)
{
    struct ibv_port_attr attr;

    if (!uct_ibud_port_query(port->device, port->num, &attr)) {
        return UCSX_FAIL(reason, ENETDOWN, "the link is down");
    }

    if (!uct_ibud_port_is_roce(port) && (attr.lid != port->lid)) {
        return UCSX_FAIL(reason, EADDRNOTAVAIL,
                         "its LID is now 0x%x, but its peers know it as 0x%x",
                         attr.lid, port->lid);
    }

    if (!uct_ibud_port_follow_gids(port, &attr)) {
        return UCSX_FAIL(reason, EADDRNOTAVAIL, "it has lost its GID");
    }

    if (!uct_ibud_port_choose_pkey(port, &attr, port->pkey)) {
        return UCSX_FAIL(reason, EACCES, "it has lost pkey 0x%x", port->pkey);
    }

    port->mtu = 128u << attr.active_mtu;
    return 0;
}
