/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_H_
#define UCT_USNIC_VIC_H_

/* The back end on a Cisco VIC's own rings. docs/vic.md describes it. */

#include <uct/usnic/usnic_backend.h>

BEGIN_C_DECLS

/* Either may be UCS_ULUNITS_AUTO. */
typedef struct {
    unsigned long tx_queue_len;
    unsigned long rx_queue_len;
} uct_usnic_vic_config_t;


/**
 * If it succeeds, the new back end owns @a kernel. Either way @a detail tells
 * what happened, and nothing is logged.
 *
 * @return UCS_ERR_NO_DEVICE if the device is not the port of a usNIC device.
 */
ucs_status_t uct_usnic_vic_create(const uct_usnic_device_t *device,
                                  const uct_usnic_vic_config_t *config,
                                  uct_dgram_backend_t *kernel,
                                  uct_dgram_backend_t **backend_p,
                                  ucsx_reason_t *detail);

END_C_DECLS

#endif
