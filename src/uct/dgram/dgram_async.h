/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_ASYNC_H_
#define UCT_DGRAM_ASYNC_H_

/*
 * Progress while the application makes none, and waking it when it sleeps.
 *
 * While the application is present, its own calls do all the work, and a slow
 * timer only looks whether it still is. Once it is away, the async thread
 * watches the back end and keeps the engine's deadlines.
 */

#include <ucs_ext/rdg/rdg.h>

#include <uct/api/uct.h>

BEGIN_C_DECLS

struct uct_dgram_iface;


/* Guarded by the iface's lock, but for the atomic fields. */
typedef struct {
    rdg_time_t last_seen; /* Atomic: when the application last made progress */
    bool needed;     /* Atomic: something must not wait for the slow timer */
    bool hurried;    /* Atomic: the timer has been set to fire soon */
    bool away;       /* Atomic */
    bool was_needed; /* Again, since the timer was hurried */
    bool threaded;   /* Else a UCS timer drives us, by signal or by polling */
    bool signalled;  /* wake_fd is readable */
    bool exposed;    /* The back end's fds are in event_fd */
    unsigned armed;  /* The UCT_EVENT_ bits that the application waits for */
    unsigned delay;  /* Atomic: how soon a hurried timer fires, in ns */
    rdg_time_t due;  /* What the timer is set to, while away */
    rdg_time_t renew_at; /* Progress after this puts the timer off */
    rdg_time_t last_armed;
    rdg_time_t last_hurried;
    rdg_time_t poll_interval; /* For a back end with no events */
    bool turn_ended; /* Atomic: stored last in each turn of the thread */
    int handler_id;
    int timer_fd;
    int watch_fd; /* The async thread's: timer_fd, and the back end's if away */
    int wake_fd;
    int event_fd; /* The application's: wake_fd, and the back end's if exposed
                   */
} uct_dgram_async_t;


ucs_status_t uct_dgram_async_init(struct uct_dgram_iface *iface);

/* The lock is not held. */
void uct_dgram_async_cleanup(struct uct_dgram_iface *iface);

/* Ends every call in which the application has made the engine work, and sees
 * to it that what is left gets done. The lock is held. */
void uct_dgram_async_leave(struct uct_dgram_iface *iface, rdg_time_t now);

/* Puts the timer off, after a foreground round has done what it was set for:
 * that costs less than to let it wake the async thread. The lock is held. */
void uct_dgram_async_renew(struct uct_dgram_iface *iface, rdg_time_t now);

/* After a foreground round while armed or exposed. The lock is held. */
void uct_dgram_async_progressed(struct uct_dgram_iface *iface, rdg_time_t now,
                                unsigned num_events);

/* Takes in what has come and sends what is held, acks included. It calls
 * nothing of the application's, and inside a round it does nothing. The lock is
 * held. */
void uct_dgram_async_exchange(struct uct_dgram_iface *iface);

/* Wakes the application if it waits for what there is. The lock is held. */
void uct_dgram_async_notify(struct uct_dgram_iface *iface);

ucs_status_t uct_dgram_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p);

ucs_status_t uct_dgram_iface_event_arm(uct_iface_h tl_iface, unsigned events);

void uct_dgram_iface_progress_enable(uct_iface_h tl_iface, unsigned flags);

END_C_DECLS

#endif
