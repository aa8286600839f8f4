/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CC_LOSS_H_
#define RDG_CC_LOSS_H_

/*
 * The controller's answer to loss. A loss is congestion if there is a queue, or
 * if losses are heavy. Heavy losses with no queue mean a policer, or a queue
 * that is too short to see, and from then on every loss counts. But if they go
 * on at a quarter of the rate, they are not of our making, and are tolerated.
 */

#include "cc_model.h"

BEGIN_C_DECLS

void rdg_cc_losses_init(rdg_cc_t *cc);

void rdg_cc_losses_on_acked(rdg_cc_t *cc, float bytes);

/* What losses have taught is slowly forgotten, since paths change. */
void rdg_cc_losses_on_round(rdg_cc_t *cc, rdg_time_t now);

rdg_cc_cut_t rdg_cc_on_lost(rdg_cc_t *cc, const rdg_cc_loss_t *loss);

void rdg_cc_on_spurious(rdg_cc_t *cc);

END_C_DECLS

#endif
