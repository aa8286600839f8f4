/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_WAKEUP_H_
#define UCT_DGRAM_WAKEUP_H_

/*
 * The iface's event fd, which wakes an application that sleeps.
 *
 * It is an epoll set of the back end's descriptors and an eventfd. A datagram
 * wakes the sleeper directly. If another thread takes the datagram first, that
 * thread signals the eventfd. The lock is held for all but open and close.
 */

#include "dgram_def.h"

BEGIN_C_DECLS

/* On failure errno says why, and nothing is left open. */
bool uct_dgram_wakeup_open(uct_dgram_wakeup_t *wakeup);

void uct_dgram_wakeup_close(uct_dgram_wakeup_t *wakeup);

/* Whether a progress call would find one of the UCT_EVENT_ bits @a events */
bool uct_dgram_wakeup_has_events(const uct_dgram_iface_t *iface,
                                 unsigned events);

/* The first step of arming: clears an old signal and watches the back end. */
ucs_status_t uct_dgram_wakeup_prepare(uct_dgram_iface_t *iface);

/* The last step. @a events is 0 if the iface has turned out to be busy. */
void uct_dgram_wakeup_arm(uct_dgram_wakeup_t *wakeup, unsigned events,
                          rdg_time_t now);

/* Makes the event fd readable, and disarms the iface. */
void uct_dgram_wakeup_signal(uct_dgram_wakeup_t *wakeup);

/* Follows each progress call while the back end is watched. */
void uct_dgram_wakeup_after_progress(uct_dgram_iface_t *iface, rdg_time_t now,
                                     unsigned num_events);

/* Wakes the application if it is waiting for something that has happened. */
static inline void uct_dgram_wakeup_notify(uct_dgram_iface_t *iface)
{
    if (ucs_unlikely(iface->wakeup.armed != 0) &&
        uct_dgram_wakeup_has_events(iface, iface->wakeup.armed)) {
        uct_dgram_wakeup_signal(&iface->wakeup);
    }
}

/* The back end has gained a descriptor. */
void uct_dgram_wakeup_watch_again(uct_dgram_iface_t *iface);

END_C_DECLS

#endif
