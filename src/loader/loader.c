/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "modules.h"

#include <uct/api/uct.h>
#include <uct/compat/running_ucx.h>

#include <pthread.h>


typedef ucs_status_t (*fabrics_query_func_t)(uct_component_h **components_p,
                                             unsigned *num_components_p);
typedef void (*fabrics_release_func_t)(uct_component_h *components);


/* Returns whether UCX may start. */
static ucs_status_t fabrics_load(const void *caller, fabrics_query_func_t query)
{
    fabrics_release_func_t release;
    uct_component_h *components;
    unsigned num_components;

    /* Let UCX load its own modules first: they keep their places in the list,
     * and any of ours that it takes as plug-ins are seen to be there. */
    release = (fabrics_release_func_t)fabrics_ucx_symbol(
            caller, "uct_release_component_list");
    if ((release != NULL) && (query(&components, &num_components) == UCS_OK)) {
        release(components);
    }

    fabrics_modules_find_and_load(caller);
    return fabrics_modules_suffice() ? UCS_OK : UCS_ERR_NO_DEVICE;
}

/* The hook: every user of UCT calls this before anything else. */
__attribute__((visibility("default"))) ucs_status_t
uct_query_components(uct_component_h **components_p, unsigned *num_components_p)
{
    /* Recursive, since a module's constructor may come back here */
    static pthread_mutex_t lock     = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static bool tried               = false;
    static ucs_status_t load_status = UCS_OK;
    const void *caller              = __builtin_return_address(0);
    fabrics_query_func_t query;
    ucs_status_t status;

    /* Looked up each time, since the program may unload UCX between calls */
    query = (fabrics_query_func_t)fabrics_ucx_symbol(caller, __func__);
    if (query == NULL) {
        return UCS_ERR_NO_DEVICE;
    }

    pthread_mutex_lock(&lock);
    if (!tried) {
        tried       = true;
        load_status = fabrics_load(caller, query);
    }

    status = load_status;
    pthread_mutex_unlock(&lock);

    return (status == UCS_OK) ? query(components_p, num_components_p) : status;
}
