/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The card's files under /sys/class, which the caller has made writable. */

#include "model.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSFS_VERBS  "/sys/class/infiniband_verbs/" CHANNEL_UVERBS
#define SYSFS_DEVICE SYSFS_VERBS "/device/infiniband/usnic_1"


/* Makes the directories that lead to the file too. */
static __attribute__((format(printf, 2, 3))) void
sysfs_put(const char *path, const char *format, ...)
{
    char directory[256];
    const char *slash;
    va_list arguments;
    FILE *file;

    for (slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        snprintf(directory, sizeof(directory), "%.*s", (int)(slash - path),
                 path);
        mkdir(directory, 0755);
    }

    file = fopen(path, "w");
    must(file != NULL, path);
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

void sysfs_create(void)
{
    const uint8_t *mac = model.link.mac;

    sysfs_put(SYSFS_VERBS "/ibdev", "usnic_1\n");
    sysfs_put(SYSFS_VERBS "/abi_version", "%d\n", has_fault("abi") ? 5 : 4);
    sysfs_put(SYSFS_DEVICE "/iface", "%s\n", model.options.netdev);
    sysfs_put(SYSFS_DEVICE "/fw_ver", "4.1(model)\n");
    sysfs_put(SYSFS_DEVICE "/max_vf", "%u\n", model.options.num_vfs);
    /* These count the queues with the lowest numbers, which nobody gets. */
    sysfs_put(SYSFS_DEVICE "/qp_per_vf", "%d\n", QPS_PER_VF + 1);
    sysfs_put(SYSFS_DEVICE "/cq_per_vf", "%d\n", 2 * (QPS_PER_VF + 1));
    sysfs_put(SYSFS_DEVICE "/ports/1/gids/0",
              "fe80:0000:0000:0000:%02x%02x:%02xff:fe%02x:%02x%02x\n",
              mac[0] ^ 2, mac[1], mac[2], mac[3], mac[4], mac[5]);
    mkdir(SYSFS_DEVICE "/qpn", 0755);
}

static char *sysfs_qp_path(const qp_t *qp, const char *file)
{
    static char path[256];

    snprintf(path, sizeof(path), SYSFS_DEVICE "/qpn/%u/%s",
             ntohs(qp->address.sin_port), file);
    return path;
}

void sysfs_add_qp(const qp_t *qp)
{
    sysfs_put(sysfs_qp_path(qp, "summary"),
              "QPN: %u State: (RTS) PID: %d VF Idx: %u WQ[%u] RQ[%u]\n",
              ntohs(qp->address.sin_port), qp->context->pid, qp->vf->id,
              qp->wq.index, qp->rq.index);
}

void sysfs_remove_qp(const qp_t *qp)
{
    unlink(sysfs_qp_path(qp, "summary"));
    rmdir(sysfs_qp_path(qp, ""));
}
