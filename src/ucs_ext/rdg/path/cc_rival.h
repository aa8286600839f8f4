/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CC_RIVAL_H_
#define RDG_CC_RIVAL_H_

/*
 * Competition with a rival, such as Reno, that fills the queue whatever its
 * delay. We grow and cut much as it does, but never hold more of the queue than
 * it holds.
 */

#include "cc_model.h"

BEGIN_C_DECLS

/* @a rtt is the round trip with the rival's queue in it. We go on from at least
 * @a window. */
void rdg_cc_begin_competing(rdg_cc_t *cc, float rtt, float window);

/* An episode of loss begins. It is @a unexplained if losses are heavy and there
 * is no queue. Several of those in a row end the competition. */
void rdg_cc_doubt_rival(rdg_cc_t *cc, bool unexplained);

/* The longest round trip that we may cause together with the rival */
float rdg_cc_ceiling(const rdg_cc_t *cc);

/* Answers an @a rtt that has stood above the ceiling. */
rdg_cc_cut_t rdg_cc_meet_ceiling(rdg_cc_t *cc, float rtt, rdg_time_t now);

/* Stands back for two rounds, to see how much of the queue is the rival's. */
void rdg_cc_probe_rival(rdg_cc_t *cc, rdg_time_t now);

/* Ends a round of competition. Returns whether it belonged to a probe. */
bool rdg_cc_watch_rival(rdg_cc_t *cc, rdg_time_t now);

END_C_DECLS

#endif
