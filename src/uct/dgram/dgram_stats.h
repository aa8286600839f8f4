/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_STATS_H_
#define UCT_DGRAM_STATS_H_

/*
 * Shows the engine's counters: in the log, in UCX's VFS tree, and to
 * ucx_fabrics_check --pid. Nothing here runs until somebody asks.
 */

#include <ucs_ext/rdg/rdg.h>

#include <ucs/datastruct/string_buffer.h>
#include <uct/api/uct.h>

BEGIN_C_DECLS

/* The cursor after an iface's last peer */
#define UCT_DGRAM_STATS_DONE UINT32_MAX

struct uct_dgram_iface;

typedef struct uct_dgram_monitor uct_dgram_monitor_t;
typedef struct uct_dgram_sample uct_dgram_sample_t;


typedef struct {
    uct_dgram_monitor_t *monitor; /* NULL unless the iface can be read */
    ucs_list_link_t link;         /* Among the monitor's ifaces */
    uct_dgram_sample_t *wanted;   /* Atomic: for the async tick to fill in */
    pthread_t owner;              /* The thread that opened the iface */
    bool print;
    double interval; /* Seconds; 0 to print only at the end */
    int timer_id;    /* Or -1 */
    struct uct_dgram_iface **exit_hook; /* The argument of on_exit(), or NULL */
} uct_dgram_stats_t;


/* dgram_stats.c */

/* Takes the value of the STATS setting. */
ucs_status_t
uct_dgram_stats_configure(struct uct_dgram_iface *iface, const char *setting);

/* Once async progress runs. What fails is logged, and the iface does without.
 */
void uct_dgram_stats_start(struct uct_dgram_iface *iface);

/* Before async progress ends. No other thread reads the iface afterwards. */
void uct_dgram_stats_stop(struct uct_dgram_iface *iface);

/* Logs the counters if STATS asks for that. The lock need not be held. */
void uct_dgram_stats_print(struct uct_dgram_iface *iface);

void uct_dgram_stats_vfs_refresh(uct_iface_h tl_iface);


/* dgram_stats_sample.c */

/**
 * Appends the iface's line if *cursor is 0, then those of some peers, and moves
 * the cursor on. Any thread may call it, one at a time.
 *
 * @return false if the application kept the lock for all of @a patience. Then
 *         only the iface's name is appended.
 */
bool uct_dgram_stats_page(struct uct_dgram_iface *iface, rdg_time_t patience,
                          unsigned *cursor, ucs_string_buffer_t *text);

/* Likewise for the iface's counters alone, indexed by rdg_counter_t */
bool uct_dgram_stats_counters(struct uct_dgram_iface *iface,
                              rdg_time_t patience, uint64_t *counters);

/* In the async modes whose lock does not keep other threads out, the tick takes
 * the samples for them. Safe in a signal handler. */
void uct_dgram_stats_tick(struct uct_dgram_iface *iface);


/* dgram_stats_monitor.c */

/* Joins the socket of the iface's worker and transport, or opens it. */
void uct_dgram_monitor_attach(struct uct_dgram_iface *iface);

void uct_dgram_monitor_detach(struct uct_dgram_iface *iface);

/* Keeps readers apart. Both do nothing for NULL. */
void uct_dgram_monitor_lock(uct_dgram_monitor_t *monitor);

void uct_dgram_monitor_unlock(uct_dgram_monitor_t *monitor);

END_C_DECLS

#endif
