/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "vic_sysfs.h"

#include <ucs/sys/string.h>
#include <ucs/sys/sys.h>

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#define UCT_USNIC_VIC_CLASS  "/sys/class/infiniband_verbs"
#define UCT_USNIC_VIC_DEVICE UCT_USNIC_VIC_CLASS "/%s/device/infiniband/%s"

/* In a queue pair's summary, before the number of its VF */
#define UCT_USNIC_VIC_VF_LABEL "VF Idx: "
#define UCT_USNIC_VIC_MAX_VFS  4096


/* Leaves the file's first line in @a text, or nothing. */
static void uct_usnic_vic_read(const char *directory, const char *file,
                               char *text, size_t max)
{
    if (ucs_read_file_str(text, max, 1, "%s/%s", directory, file) < 0) {
        text[0] = '\0';
    }
    text[strcspn(text, "\n")] = '\0';
}

static unsigned
uct_usnic_vic_read_number(const char *directory, const char *file)
{
    char text[UCT_USNIC_VIC_NAME_MAX];

    uct_usnic_vic_read(directory, file, text, sizeof(text));
    return strtoul(text, NULL, 10);
}

static bool uct_usnic_vic_probe(const char *uverbs, const char *netif_name,
                                uct_usnic_vic_info_t *info)
{
    char path[PATH_MAX], port[UCT_USNIC_VIC_NAME_MAX];

    ucs_strncpy_zero(info->uverbs, uverbs, sizeof(info->uverbs));
    ucs_snprintf_safe(path, sizeof(path), UCT_USNIC_VIC_CLASS "/%s", uverbs);
    uct_usnic_vic_read(path, "ibdev", info->name, sizeof(info->name));
    info->abi_version = uct_usnic_vic_read_number(path, "abi_version");

    /* udev may have renamed the device, but only usNIC ones have these files.
     */
    ucs_snprintf_safe(path, sizeof(path), UCT_USNIC_VIC_DEVICE, uverbs,
                      info->name);
    uct_usnic_vic_read(path, "iface", port, sizeof(port));
    uct_usnic_vic_read(path, "fw_ver", info->firmware, sizeof(info->firmware));
    info->num_vfs    = uct_usnic_vic_read_number(path, "max_vf");
    info->qps_per_vf = uct_usnic_vic_read_number(path, "qp_per_vf");
    info->cqs_per_vf = uct_usnic_vic_read_number(path, "cq_per_vf");
    return (strcmp(port, netif_name) == 0) && (info->qps_per_vf > 0);
}

bool uct_usnic_vic_find(const char *netif_name, uct_usnic_vic_info_t *info)
{
    DIR *directory = opendir(UCT_USNIC_VIC_CLASS);
    bool found     = false;
    const struct dirent *entry;

    if (directory == NULL) {
        return false;
    }

    while (!found && ((entry = readdir(directory)) != NULL)) {
        found = (entry->d_name[0] != '.') &&
                uct_usnic_vic_probe(entry->d_name, netif_name, info);
    }
    closedir(directory);
    return found;
}

int uct_usnic_vic_free_vfs(const uct_usnic_vic_info_t *info)
{
    bool used[UCT_USNIC_VIC_MAX_VFS] = {false};
    int count                        = info->num_vfs;
    char path[PATH_MAX], summary[256];
    const struct dirent *entry;
    const char *label;
    unsigned long vf;
    DIR *directory;

    ucs_snprintf_safe(path, sizeof(path), UCT_USNIC_VIC_DEVICE "/qpn",
                      info->uverbs, info->name);
    directory = opendir(path);
    if (directory == NULL) {
        return -1;
    }

    while ((count > 0) && ((entry = readdir(directory)) != NULL)) {
        if ((ucs_read_file_str(summary, sizeof(summary), 1, "%s/%s/summary",
                               path, entry->d_name) < 0) ||
            ((label = strstr(summary, UCT_USNIC_VIC_VF_LABEL)) == NULL)) {
            continue;
        }

        vf = strtoul(label + strlen(UCT_USNIC_VIC_VF_LABEL), NULL, 10) %
             UCT_USNIC_VIC_MAX_VFS;
        count -= !used[vf];
        used[vf] = true;
    }
    closedir(directory);
    return count;
}
