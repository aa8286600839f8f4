/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "host.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_VERBS_DIR "/sys/class/infiniband/"
#define CHECK_VIC_DIRS  CHECK_VERBS_DIR "usnic_*"


check_sysfs_t check_sysfs_read(const char *dir, const char *file)
{
    check_sysfs_t line = {""};
    char path[PATH_MAX];
    FILE *stream;

    snprintf(path, sizeof(path), "%s/%s", dir, file);
    stream = fopen(path, "re");
    if (stream != NULL) {
        if (fgets(line.text, sizeof(line.text), stream) == NULL) {
            line.text[0] = '\0';
        }

        fclose(stream);
    }

    line.text[strcspn(line.text, "\n")] = '\0';
    return line;
}

double check_sysfs_number(const char *dir, const char *file)
{
    check_sysfs_t line = check_sysfs_read(dir, file);
    char *end;
    long value = strtol(line.text, &end, 0);

    return (end == line.text) ? -1 : (double)value;
}

static void check_describe_port(check_output_t *output, const char *dir)
{
    const char *device  = dir + strlen(CHECK_VERBS_DIR);
    check_sysfs_t state = check_sysfs_read(dir, "state");
    ucsx_reason_t name;

    /* As UCX_NET_DEVICES spells it */
    ucsx_reason_set(&name, "%.*s:%s", (int)strcspn(device, "/"), device,
                    strrchr(dir, '/') + 1);
    check_output_item(output, "name", name.text);
    /* "4: ACTIVE" */
    check_output_text(output, "state",
                      state.text + strspn(state.text, "0123456789: "));
    check_output_text(output, "link_layer",
                      check_sysfs_read(dir, "link_layer").text);
    check_output_text(output, "rate", check_sysfs_read(dir, "rate").text);
    check_output_number(output, "lid", check_sysfs_number(dir, "lid"));
    check_output_text(output, "gid", check_sysfs_read(dir, "gids/0").text);
    check_output_text(output, "interface",
                      check_sysfs_read(dir, "gid_attrs/ndevs/0").text);
    check_output_end(output);
}

static void check_describe_vic(check_output_t *output, const char *dir)
{
    check_output_item(output, "name", dir + strlen(CHECK_VERBS_DIR));
    check_output_text(output, "interface", check_sysfs_read(dir, "iface").text);
    check_output_text(output, "firmware", check_sysfs_read(dir, "fw_ver").text);
    check_output_number(output, "virtual_functions",
                        check_sysfs_number(dir, "max_vf"));
    check_output_number(output, "queue_pairs_per_function",
                        check_sysfs_number(dir, "qp_per_vf"));
    check_output_number(output, "completion_queues_per_function",
                        check_sysfs_number(dir, "cq_per_vf"));
    check_output_end(output);
}

static void
check_describe_each(check_output_t *output, const char *key,
                    const char *pattern,
                    void (*describe)(check_output_t *, const char *))
{
    glob_t dirs = {0};
    size_t i;

    glob(pattern, 0, NULL, &dirs);
    check_output_list(output, key);
    for (i = 0; i < dirs.gl_pathc; ++i) {
        describe(output, dirs.gl_pathv[i]);
    }

    check_output_end(output);
    globfree(&dirs);
}

void check_describe_verbs(check_output_t *output)
{
    check_describe_each(output, "verbs_ports", CHECK_VERBS_DIR "*/ports/*",
                        check_describe_port);
    check_describe_each(output, "vics", CHECK_VIC_DIRS, check_describe_vic);
}

bool check_has_vic(const char *netif_name)
{
    glob_t dirs = {0};
    bool found  = false;
    size_t i;

    glob(CHECK_VIC_DIRS, 0, NULL, &dirs);
    for (i = 0; i < dirs.gl_pathc; ++i) {
        found |= strcmp(check_sysfs_read(dirs.gl_pathv[i], "iface").text,
                        netif_name) == 0;
    }

    globfree(&dirs);
    return found;
}
