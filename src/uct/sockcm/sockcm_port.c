/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "sockcm_port.h"
#include "sockcm_addr.h"

#include <ucs/debug/log.h>
#include <uct/base/uct_component.h>

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>


/* A file flag that means nothing on a socket, and so serves as a mark. */
#define UCT_SOCKCM_PORT_MARK O_APPEND


typedef struct {
    ucs_config_names_array_t cms;
} uct_sockcm_port_config_t;


static ucs_config_field_t uct_sockcm_port_config_table[] = {
        {"SOCKADDR_TLS_PRIORITY", "", "UCP's list of connection managers",
         ucs_offsetof(uct_sockcm_port_config_t, cms),
         UCS_CONFIG_TYPE_STRING_ARRAY},
        {0}};


static bool uct_sockcm_port_tcp_follows(void)
{
    /* Read as a component's settings are, so that ucx.conf counts too. */
    uct_component_t reader = {
            .cm_config = {.name   = "sockcm",
                          .prefix = "",
                          .table  = uct_sockcm_port_config_table,
                          .size   = sizeof(uct_sockcm_port_config_t)}};
    bool seen = false, follows = false;
    const ucs_config_names_array_t *cms;
    uct_cm_config_t *config;
    unsigned i;

    if (uct_cm_config_read(&reader, NULL, NULL, &config) != UCS_OK) {
        return false;
    }

    cms = &((const uct_sockcm_port_config_t *)config)->cms;
    for (i = 0; i < cms->count; ++i) {
        if (!strcmp(cms->names[i], "tcp") || !strcmp(cms->names[i], "*")) {
            follows = seen;
            break;
        }

        seen = seen || !strcmp(cms->names[i], "sockcm");
    }

    uct_config_release(config);
    return follows;
}

ucs_status_t uct_sockcm_port_claim(int fd)
{
    if (uct_sockcm_port_tcp_follows()) {
        ucs_error("sockcm: cannot share a port with the tcp CM; on a server, "
                  "take tcp out of UCX_SOCKADDR_TLS_PRIORITY");
        return UCS_ERR_INVALID_PARAM;
    }

    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | UCT_SOCKCM_PORT_MARK);
    return UCS_OK;
}

static bool uct_sockcm_port_is_held_by(int fd, const ucsx_sockaddr_t *address)
{
    socklen_t length = sizeof(int);
    int listens      = 0;
    ucsx_sockaddr_t bound;

    return (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length) ==
            0) &&
           listens && uct_sockcm_addr_local(fd, &bound) &&
           uct_sockcm_addr_equal(&bound, address) &&
           !(fcntl(fd, F_GETFL) & UCT_SOCKCM_PORT_MARK);
}

bool uct_sockcm_port_is_taken_here(const ucsx_sockaddr_t *address)
{
    DIR *dir   = opendir("/proc/self/fd");
    bool taken = false;
    const struct dirent *entry;
    uint64_t fd;

    /* When in doubt, give way: a wrong "busy" breaks the other CM's listener.
     */
    if (dir == NULL) {
        return true;
    }

    while (!taken && ((entry = readdir(dir)) != NULL)) {
        taken = ucsx_parse_decimal(entry->d_name, strlen(entry->d_name),
                                   INT_MAX, &fd) &&
                uct_sockcm_port_is_held_by((int)fd, address);
    }

    closedir(dir);
    return taken;
}
