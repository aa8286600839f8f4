/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* A worker that has no peer, and so no deadline, and sleeps until it is killed.
 */

#include <ucp/api/ucp.h>

#include <err.h>


int main(void)
{
    ucp_params_t params               = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features   = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucp_worker_params_t worker_params = {0};
    ucp_context_h context;
    ucp_worker_h worker;

    if ((ucp_init(&params, NULL, &context) != UCS_OK) ||
        (ucp_worker_create(context, &worker_params, &worker) != UCS_OK)) {
        errx(1, "cannot create a worker");
    }

    while ((ucp_worker_progress(worker) > 0) ||
           (ucp_worker_wait(worker) == UCS_OK)) {
    }
    errx(1, "cannot wait");
}
