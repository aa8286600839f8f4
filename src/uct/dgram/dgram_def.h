/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_DEF_H_
#define UCT_DGRAM_DEF_H_

/*
 * The structures of the iface and the endpoint. Each part names the one file
 * that changes it. Unless a field says otherwise, the worker's async lock
 * guards it.
 */

#include "dgram_async_fsm.h"
#include "dgram_config.h"
#include "dgram_inbox.h"

#include <ucs_ext/assert.h>
#include <ucs_ext/sys/clock.h>
#include <ucs_ext/sys/fork.h>
#include <uct/compat/compat_ucp.h>

BEGIN_C_DECLS

/* Below the engine's limit, with room for UCP's headers over 64 KiB of data */
#define UCT_DGRAM_MAX_AM_HEADER 1024

/* Failed peers that an iface remembers */
#define UCT_DGRAM_HISTORY_SIZE 16


/* Every idle peer costs one of these, so its flags lie together. */
typedef struct {
    uct_base_ep_t super;
    rdg_ep_t rdg;

    /* dgram_pending.c */
    ucs_queue_head_t pending;
    ucs_list_link_t ready_link;
    bool ready;   /* It is in the iface's list of ready endpoints */
    bool blocked; /* The engine had no resources for it, and will resume it */

    bool failure_logged; /* dgram_failure.c */
} uct_dgram_ep_t;


/* dgram_pending.c */
typedef struct {
    ucs_list_link_t ready_eps; /* Those whose first request is worth a try */
    const uct_dgram_ep_t *dispatching; /* The one whose request is running */
} uct_dgram_pending_t;


/* dgram_async.c */
typedef struct {
    uct_dgram_async_fsm_t fsm;
    int handler_id;
    int timer_fd;
    int epoll_fd;    /* Holds timer_fd, and in BACKGROUND the back end's fds */
    bool turn_ended; /* Atomic: stored last in each turn of the thread */
} uct_dgram_async_t;


/* dgram_wakeup.c */
typedef struct {
    unsigned armed; /* The UCT_EVENT_ bits that the application waits for */
    bool watches_backend; /* The back end's fds are in epoll_fd */
    bool signalled;       /* signal_fd is readable */
    bool signal_owed;     /* Unless the application arms again first */
    rdg_time_t last_armed;
    int epoll_fd;  /* The iface's event fd, on which the application sleeps */
    int signal_fd; /* An eventfd in that set */
} uct_dgram_wakeup_t;


/* A device that an iface may use */
typedef struct {
    struct uct_dgram_member *member; /* NULL once its iface has taken it back */
    rdg_time_t read_until;           /* The borrower reads it until then */
    char name[UCT_DEVICE_NAME_MAX];
} uct_dgram_loan_t;


/* dgram_siblings.c. It is zeroed if the iface takes no part in failover. */
typedef struct {
    bool busy;       /* A round has more to do than to read its own back end */
    uint8_t reading; /* The device whose packets are being taken in */
    uint8_t num_devices;
    void (*wake)(uct_dgram_iface_t *iface); /* NULL without async progress */
    uct_dgram_inbox_t inbox;
    uct_dgram_loan_t devices[RDG_MAX_DEVICES]; /* The first is its own */
} uct_dgram_siblings_t;


/* The kinds of line that many peers may cause at once */
typedef enum {
    UCT_DGRAM_LINE_FAILED,
    UCT_DGRAM_LINE_SILENT,
    UCT_DGRAM_LINE_BACK,
    UCT_DGRAM_LINE_LAST
} uct_dgram_line_t;


/* A run of lines of one kind, each of which came soon after the one before */
typedef struct {
    rdg_time_t last;
    rdg_time_t first_unlogged;
    unsigned num_logged;
    unsigned num_unlogged;
    ucs_log_level_t level; /* The most severe in the run */
} uct_dgram_line_run_t;


/* dgram_report.c */
typedef struct {
    bool has_unlogged; /* In any of the runs */
    bool warned_of_mtu;
    rdg_time_t next_refusal;  /* Before this, a refusal is no warning */
    rdg_time_t last_failover; /* 0 if there has been none */
    uct_dgram_line_run_t runs[UCT_DGRAM_LINE_LAST];
} uct_dgram_report_t;


/* A copy of what the engine knows about one peer */
typedef struct {
    uint8_t address[RDG_ADDRESS_SIZE];
    rdg_peer_counters_t counters;
    rdg_peer_info_t info; /* Its pointers are not valid */
    rdg_time_t failed_at; /* 0 if it has not failed, or the time is unknown */
} uct_dgram_peer_sample_t;


/* stats/dgram_history.c */
typedef struct {
    uct_dgram_peer_sample_t peer;
    rdg_time_t expiry; /* After this the entry is free */
} uct_dgram_history_entry_t;


/* stats/dgram_summary.c */
typedef struct {
    bool wanted;     /* And not yet printed */
    uint64_t resent; /* The engine's count when its peers were last compared */
    uint8_t worst_address[RDG_ADDRESS_SIZE];
    rdg_peer_counters_t worst;
} uct_dgram_summary_t;


/* stats/. The async lock does not guard these. */
typedef struct {
    /* dgram_monitor.c */
    struct uct_dgram_monitor *monitor; /* NULL if there was no memory for one */
    ucs_list_link_t monitor_link;

    /* dgram_sample.c */
    struct uct_dgram_sample
            *request; /* Atomic: for the async tick to fill in */
    pthread_t owner;  /* The thread that opened the iface, or is closing it */

    /* dgram_stats.c */
    int timer_id;                  /* Or -1 */
    uct_dgram_iface_t **exit_hook; /* The argument of on_exit(), or NULL */
} uct_dgram_stats_t;


struct uct_dgram_iface {
    uct_base_iface_t super;

    /* dgram_iface.c sets these, and they stay fixed once the iface has started.
     */
    rdg_engine_t *engine;
    uct_dgram_backend_t *backend;
    ucsx_clock_t clock;
    unsigned fork_generation;

    bool in_round; /* dgram_round.h */
    uct_dgram_pending_t pending;
    uct_dgram_async_t async;
    uct_dgram_wakeup_t wakeup;
    uct_dgram_siblings_t siblings;
    uct_dgram_report_t report;

    /* These are fixed too, and most are off the fast path. */
    uct_recv_desc_t release_desc;
    size_t rx_headroom;
    const uct_dgram_transport_t *transport;
    size_t address_length; /* The transport's, unless its class shortens it */
    rdg_config_t engine_config; /* Has the token for the iface address */
    uct_dgram_settings_t settings;
    uct_dgram_link_t link;
    uct_compat_internal_ops_t internal_ops;
    uct_compat_ucp_t ucp;

    uct_dgram_stats_t stats;
    uct_dgram_history_entry_t history[UCT_DGRAM_HISTORY_SIZE];


    uct_dgram_summary_t summary;
};


static inline rdg_time_t uct_dgram_iface_now(const uct_dgram_iface_t *iface)
{
    return ucsx_clock_nsec(&iface->clock);
}

/* Whether the iface belongs to a parent process. It then shares the parent's
 * descriptors and sequence numbers, and must not send, receive or arm. */
static inline bool uct_dgram_iface_is_inherited(const uct_dgram_iface_t *iface)
{
    return ucsx_is_inherited(iface->fork_generation);
}

/* Whether async progress has a thread, and any thread can take the lock */
static inline bool uct_dgram_iface_has_thread(const uct_dgram_iface_t *iface)
{
    const ucs_async_mode_t mode = iface->super.worker->async->mode;

    return (mode == UCS_ASYNC_MODE_THREAD_SPINLOCK) ||
           (mode == UCS_ASYNC_MODE_THREAD_MUTEX);
}

/* What the MTU counts beyond one of our packets to @a address */
static inline unsigned
uct_dgram_iface_header_size(const uct_dgram_iface_t *iface, const void *address)
{
    return (iface->transport->header_size != NULL) ?
                   iface->transport->header_size(address) :
                   iface->link.header_size;
}

static inline void uct_dgram_iface_lock(uct_dgram_iface_t *iface)
{
    uct_compat_async_lock(iface->super.worker->async);
}

static inline void uct_dgram_iface_unlock(uct_dgram_iface_t *iface)
{
    UCS_ASYNC_UNBLOCK(iface->super.worker->async);
}

static UCS_F_ALWAYS_INLINE uct_dgram_iface_t *
uct_dgram_ep_iface(const uct_dgram_ep_t *ep)
{
    return ucs_derived_of(ep->super.super.iface, uct_dgram_iface_t);
}

static inline uct_dgram_ep_t *uct_dgram_ep_from_rdg(rdg_ep_t *rdg_ep)
{
    return ucs_container_of(rdg_ep, uct_dgram_ep_t, rdg);
}

END_C_DECLS

#endif
