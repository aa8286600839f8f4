/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "xdp.h"


ucs_status_t uct_usnic_xdp_create(const uct_usnic_device_t *device,
                                  const uct_usnic_xdp_config_t *config,
                                  uct_dgram_backend_t *kernel,
                                  uct_dgram_backend_t **backend_p,
                                  ucsx_reason_t *detail)
{
    return UCSX_FAIL(detail, UCS_ERR_UNSUPPORTED,
                     "ucx-fabrics was built without it; install the headers of "
                     "libxdp and libbpf, and configure it --with-xdp");
}
