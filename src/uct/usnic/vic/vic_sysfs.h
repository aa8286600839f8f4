/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_SYSFS_H_
#define UCT_USNIC_VIC_SYSFS_H_

/* What the kernel's usnic_verbs module says about its devices. */

#include <stdbool.h>

#define UCT_USNIC_VIC_NAME_MAX 64


/* A number that the kernel does not give is 0. */
typedef struct {
    char uverbs[UCT_USNIC_VIC_NAME_MAX]; /* Its file in /dev/infiniband */
    char name[UCT_USNIC_VIC_NAME_MAX];   /* Such as usnic_0 */
    char firmware[UCT_USNIC_VIC_NAME_MAX];
    unsigned abi_version;
    unsigned num_vfs;
    unsigned qps_per_vf;
    unsigned cqs_per_vf;
} uct_usnic_vic_info_t;


/* Tells whether the network interface is the port of a usNIC device. */
bool uct_usnic_vic_find(const char *netif_name, uct_usnic_vic_info_t *info);

/* How many VFs hold no queue pair of any process now; -1 if that is hidden */
int uct_usnic_vic_free_vfs(const uct_usnic_vic_info_t *info);

#endif
