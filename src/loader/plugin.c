/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * The loader in the form that UCX 1.22 and later find for themselves, through
 * UCX_PLUGIN_PATH or a link among their own modules.
 */

#include "loader.h"
#include "modules.h"

#include <ucs/type/status.h>
#include <uct/compat/running_ucx.h>


__attribute__((visibility("default"))) ucs_status_t
ucs_module_global_init(void);

ucs_status_t ucs_module_global_init(void)
{
    /* Otherwise its hook has called us, and is about to do the same. */
    if (!fabrics_library_is_loaded(FABRICS_LOADER_FILE)) {
        fabrics_modules_find_and_load(__builtin_return_address(0));
    }

    return UCS_OK;
}
