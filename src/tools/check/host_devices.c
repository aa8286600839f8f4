/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "host.h"

#include <ucs/datastruct/string_buffer.h>

#include <linux/ethtool.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK_MAX_FEATURES 512


/* The offloads that matter to UDP, by the kernel's names */
static bool check_is_offload(const char *feature)
{
    static const char *const names[] = {"rx-checksum",
                                        "tx-checksum-ipv4",
                                        "tx-checksum-ipv6",
                                        "tx-checksum-ip-generic",
                                        "tx-scatter-gather",
                                        "tx-udp-segmentation",
                                        "tx-generic-segmentation",
                                        "rx-gro"};
    size_t i;

    for (i = 0; i < ucs_static_array_size(names); ++i) {
        if (strncmp(feature, names[i], ETH_GSTRING_LEN) == 0) {
            return true;
        }
    }

    return false;
}

static void check_list_offloads(int fd, const ucsx_netif_t *netif,
                                ucs_string_buffer_t *list)
{
    /* Each request ends in an array, and the names make the largest */
    struct ethtool_gstrings *names  = calloc(CHECK_MAX_FEATURES + 1,
                                             ETH_GSTRING_LEN);
    struct ethtool_gfeatures *state = calloc(CHECK_MAX_FEATURES + 1, 1);
    struct ethtool_sset_info *sets  = calloc(2, sizeof(*sets));
    const char *name;
    uint32_t i;

    if ((names != NULL) && (state != NULL) && (sets != NULL)) {
        sets->cmd         = ETHTOOL_GSSET_INFO;
        sets->sset_mask   = UCS_BIT(ETH_SS_FEATURES);
        names->cmd        = ETHTOOL_GSTRINGS;
        names->string_set = ETH_SS_FEATURES;
        state->cmd        = ETHTOOL_GFEATURES;
        state->size       = (CHECK_MAX_FEATURES / 32) - 1;
        if (!ucsx_netif_ethtool(fd, netif, sets) ||
            (sets->data[0] > (32 * state->size)) ||
            !ucsx_netif_ethtool(fd, netif, state) ||
            !ucsx_netif_ethtool(fd, netif, names)) {
            names->len = 0;
        }

        for (i = 0; i < names->len; ++i) {
            name = (const char *)&names->data[(size_t)i * ETH_GSTRING_LEN];
            if ((state->features[i / 32].active & UCS_BIT(i % 32)) &&
                check_is_offload(name)) {
                ucs_string_buffer_appendf(list, " %s", name);
            }
        }
    }

    free(sets);
    free(state);
    free(names);
}

static void
check_describe_offloads(check_output_t *output, const ucsx_netif_t *netif)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ucs_string_buffer_t list;

    ucs_string_buffer_init(&list);
    if (fd >= 0) {
        check_list_offloads(fd, netif, &list);
        close(fd);
    }

    check_output_words(output, "offloads", ucs_string_buffer_cstr(&list));
    ucs_string_buffer_cleanup(&list);
}

static void
check_describe_addrs(check_output_t *output, const uct_usnic_device_t *device)
{
    ucs_string_buffer_t all, used;
    const ucsx_subnet_t *subnet;
    unsigned i;

    ucs_string_buffer_init(&all);
    ucs_string_buffer_init(&used);
    for (i = 0; i < device->netif->num_addrs; ++i) {
        subnet = &device->netif->addrs[i].subnet;
        ucs_string_buffer_appendf(&all, " %s", ucsx_subnet_str(subnet).text);
    }

    for (i = 0; (device->left_out == NULL) && (i < UCT_USNIC_NUM_FAMILIES);
         ++i) {
        if (device->addrs[i] != NULL) {
            subnet = &device->addrs[i]->subnet;
            ucs_string_buffer_appendf(
                    &used, " %s",
                    ucsx_subnet_str(&(ucsx_subnet_t){ucsx_subnet_base(subnet),
                                                     subnet->prefix_len})
                            .text);
        }
    }

    check_output_words(output, "addresses", ucs_string_buffer_cstr(&all));
    check_output_words(output, "subnets_used", ucs_string_buffer_cstr(&used));
    ucs_string_buffer_cleanup(&used);
    ucs_string_buffer_cleanup(&all);
}

/* What the kind of device allows. Nothing is opened to try it. */
static const char *
check_back_ends(const uct_usnic_device_t *device, const char *dir)
{
    if (device->left_out != NULL) {
        return "";
    }

    if (check_sysfs_number(dir, "type") != ARPHRD_ETHER) {
        return "udp";
    }

    return check_has_vic(device->netif->name) ? "udp xdp vic" : "udp xdp";
}

static void
check_describe_device(check_output_t *output, const uct_usnic_device_t *device)
{
    const ucsx_netif_t *netif = device->netif;
    char dir[64], pci_dir[64];
    bool is_pci;

    snprintf(dir, sizeof(dir), "/sys/class/net/%s", netif->name);
    snprintf(pci_dir, sizeof(pci_dir), "/sys/bus/pci/devices/%s",
             netif->bus_info);
    is_pci = check_sysfs_read(pci_dir, "vendor").text[0] != '\0';

    check_output_item(output, "name", netif->name);
    check_output_text(output, "left_out", device->left_out);
    check_describe_addrs(output, device);
    check_output_number(output, "mtu", netif->mtu);
    check_output_number(output, "speed_mbps",
                        (netif->speed_mbps != 0) ? netif->speed_mbps : -1.0);
    check_output_text(output, "driver", netif->driver);
    check_output_text(output, "pci_address", is_pci ? netif->bus_info : NULL);
    check_output_number(output, "numa_node",
                        check_sysfs_number(pci_dir, "numa_node"));
    check_describe_offloads(output, netif);
    check_output_words(output, "possible_back_ends",
                       check_back_ends(device, dir));
    check_output_end(output);
}

bool check_describe_devices(check_output_t *output,
                            const uct_usnic_device_config_t *config)
{
    uct_usnic_device_list_t list = {0};
    bool fine = (uct_usnic_device_list_init(&list, config) == UCS_OK) &&
                (list.num_usable > 0);
    unsigned i;

    check_output_list(output, "devices");
    for (i = 0; i < list.count; ++i) {
        check_describe_device(output, &list.devices[i]);
    }

    check_output_end(output);
    uct_usnic_device_list_cleanup(&list);
    return fine;
}
