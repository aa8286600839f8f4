/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_IBUD_PORT_H_
#define UCT_IBUD_PORT_H_

/* What an iface uses of its port: GIDs, pkey, LID, MTU. */

#include "ibud_device.h"

#include <ucs_ext/net/ip.h>

#include <ucs/config/types.h>

BEGIN_C_DECLS

/* The largest payload of any UD packet */
#define UCT_IBUD_MAX_MTU 4096

/* A pkey is a bit for full membership, and the partition. */
#define UCT_IBUD_PKEY_FULL 0x8000u
#define UCT_IBUD_PKEY_MASK 0x7fffu


/* A RoCE packet's two GIDs have to be of one class. From best to worst. */
typedef enum {
    UCT_IBUD_GID_IPV4,
    UCT_IBUD_GID_GLOBAL, /* Also any GID on InfiniBand */
    UCT_IBUD_GID_LINK_LOCAL,
    UCT_IBUD_GID_LAST
} uct_ibud_gid_class_t;


typedef enum {
    UCT_IBUD_ROCE_AUTO,
    UCT_IBUD_ROCE_V1,
    UCT_IBUD_ROCE_V2
} uct_ibud_roce_version_t;


typedef struct {
    unsigned roce_version;
    UCS_CONFIG_STRING_ARRAY_FIELD(names) subnets;
    unsigned long gid_index;
    unsigned pkey;
    unsigned qkey;
    unsigned sl;
    unsigned traffic_class;
    int global;
    int route_check;
} uct_ibud_port_config_t;


typedef struct {
    union ibv_gid gid; /* Zero if the port has none of this class */
    unsigned index;
    unsigned ifindex; /* Of its network device, on RoCE */
} uct_ibud_gid_t;


typedef struct {
    uct_ibud_device_t *device;
    char name[UCT_IBUD_DEVICE_NAME_MAX + 4]; /* "mlx5_0:1" */
    uint8_t num;
    uint8_t lost_gids;      /* A bit for each class whose GID is gone for now */
    enum ibv_gid_type type; /* Of all its GIDs */
    uct_ibud_gid_t gids[UCT_IBUD_GID_LAST];
    uint16_t lid;
    uint16_t pkey;
    uint16_t pkey_index;
    uint32_t qkey;
    uint8_t sl;
    uint8_t traffic_class;
    bool global; /* Every packet has a GRH */
    unsigned mtu;
    double bandwidth; /* Bytes per second, headers included */
} uct_ibud_port_t;


/* Logs nothing. */
bool uct_ibud_port_is_active(const uct_ibud_device_t *device, unsigned num);

/* @a name is the device and the port, as in "mlx5_0:1". */
ucs_status_t uct_ibud_port_init(uct_ibud_port_t *port,
                                uct_ibud_device_t *device, const char *name,
                                const uct_ibud_port_config_t *config,
                                ucsx_reason_t *reason);

/* Follows the GIDs and the pkey to their new table entries, and reads the MTU.
 * Returns 0, or an errno for why the port cannot be used now. */
int uct_ibud_port_refresh(uct_ibud_port_t *port, ucsx_reason_t *reason);

/* Bytes per second for the codes in a struct ibv_port_attr */
double uct_ibud_port_bandwidth(unsigned width, unsigned speed, bool is_roce);

uct_ibud_gid_class_t
uct_ibud_port_gid_class(const uct_ibud_port_t *port, const union ibv_gid *gid);

/* An IPv4 address if the GID maps one; otherwise the GID as an IPv6 address */
ucsx_ip_t uct_ibud_gid_ip(const union ibv_gid *gid);

/* "InfiniBand", "RoCE v1" or "RoCE v2" */
const char *uct_ibud_gid_type_name(unsigned type);


static inline bool uct_ibud_port_is_roce(const uct_ibud_port_t *port)
{
    return port->type != IBV_GID_TYPE_IB;
}

static inline bool uct_ibud_gid_is_set(const union ibv_gid *gid)
{
    return (gid->global.subnet_prefix | gid->global.interface_id) != 0;
}

static inline bool
uct_ibud_gid_equal(const union ibv_gid *gid1, const union ibv_gid *gid2)
{
    return (gid1->global.subnet_prefix == gid2->global.subnet_prefix) &&
           (gid1->global.interface_id == gid2->global.interface_id);
}

END_C_DECLS

#endif
