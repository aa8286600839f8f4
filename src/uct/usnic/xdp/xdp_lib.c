/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "xdp_lib.h"

#include <dlfcn.h>
#include <string.h>

#define UCT_USNIC_XDP_CALL_LOAD(_library, _name) \
    &&((lib->_name = dlsym(lib->_library, #_name)) != NULL)


static bool uct_usnic_xdp_lib_load(uct_usnic_xdp_lib_t *lib)
{
    lib->libbpf = dlopen("libbpf.so.1", RTLD_NOW | RTLD_LOCAL);
    if (lib->libbpf == NULL) {
        return false;
    }

    lib->libxdp = dlopen("libxdp.so.1", RTLD_NOW | RTLD_LOCAL);
    return (lib->libxdp != NULL)
            UCT_USNIC_XDP_FOREACH_CALL(UCT_USNIC_XDP_CALL_LOAD);
}

ucs_status_t
uct_usnic_xdp_lib_open(uct_usnic_xdp_lib_t *lib, ucsx_reason_t *reason)
{
    memset(lib, 0, sizeof(*lib));
    if (!uct_usnic_xdp_lib_load(lib)) {
        return UCSX_FAIL(reason, UCS_ERR_UNSUPPORTED,
                         "it needs libbpf and libxdp: %s", dlerror());
    }
    return UCS_OK;
}

void uct_usnic_xdp_lib_close(uct_usnic_xdp_lib_t *lib)
{
    if (lib->libxdp != NULL) {
        dlclose(lib->libxdp);
    }
    if (lib->libbpf != NULL) {
        dlclose(lib->libbpf);
    }
}
