/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_POLLER_H_
#define UCT_SOCKCM_POLLER_H_

#include <ucs/async/async_fwd.h>
#include <ucs/datastruct/list.h>
#include <ucs/sys/event_set.h>
#include <ucs/time/time_def.h>

#include <stdbool.h>

/*
 * All the sockets and deadlines of one CM, behind a single UCS async handler.
 * A handler per socket would end at UCX_ASYNC_MAX_EVENTS (1024) connections,
 * and would let strangers use up the handlers of the whole worker.
 *
 * Every call here, and every callback, runs with the async context blocked.
 * A callback may remove any watch, and may destroy the poller.
 */
typedef struct uct_sockcm_poller uct_sockcm_poller_t;
typedef struct uct_sockcm_watch uct_sockcm_watch_t;

/* The socket may be ready. If `expired`, the deadline has passed and is off. */
typedef void (*uct_sockcm_watch_cb_t)(uct_sockcm_watch_t *watch, bool expired);

struct uct_sockcm_watch {
    uct_sockcm_poller_t *poller; /* NULL while not added */
    uct_sockcm_watch_cb_t cb;
    int fd;
    ucs_event_set_types_t events;
    ucs_time_t deadline;  /* UCS_TIME_INFINITY if there is none */
    ucs_list_link_t list; /* In the poller's deadlines, if there is one */
};


ucs_status_t uct_sockcm_poller_create(ucs_async_context_t *async,
                                      uct_sockcm_poller_t **poller_p);

void uct_sockcm_poller_destroy(uct_sockcm_poller_t *poller);

/*
 * Tells a running callback whether its watch is still there. Compares the
 * address only, as the user may have freed the watch meanwhile.
 */
bool uct_sockcm_poller_is_serving(const uct_sockcm_poller_t *poller,
                                  const uct_sockcm_watch_t *watch);

/* Starts to watch fd for reading, with no deadline. */
ucs_status_t uct_sockcm_watch_add(uct_sockcm_watch_t *watch,
                                  uct_sockcm_poller_t *poller, int fd,
                                  uct_sockcm_watch_cb_t cb);

/* No callback follows. Does nothing if the watch is not added. */
void uct_sockcm_watch_remove(uct_sockcm_watch_t *watch);

void uct_sockcm_watch_set_events(uct_sockcm_watch_t *watch,
                                 ucs_event_set_types_t events);

/* Replaces the deadline with one `timeout` from now, or none if infinite. */
void uct_sockcm_watch_set_timeout(uct_sockcm_watch_t *watch,
                                  ucs_time_t timeout);

#endif
