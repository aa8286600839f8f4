/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef VIC_MODEL_H_
#define VIC_MODEL_H_

/*
 * A Cisco VIC and Linux's usnic_verbs module, as a user-space driver sees them.
 * It is one thread in a process of its own, and shares no definition with our
 * driver, so that a wrong layout there cannot be right here.
 */

#include "channel.h"

#include <err.h>
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>

#define MAX_CONTEXTS 64
#define MAX_OBJECTS  256 /* In one context */
#define MAX_VFS      16
#define FIRST_VF     5 /* Numbers that start at zero would hide mistakes */
#define QPS_PER_VF   4
#define BAR_SIZE     8192
#define ENTRY_SIZE   16
#define MAX_RING     4096
#define MAX_FRAME    9216
#define UDP_HEADERS  42

/* clang-format off */
#define MODEL_COUNTERS(_) \
    _(violations) _(leaked) _(vfs_peak) \
    _(qps_created) _(qps_failed) _(qps_refused) _(qps_live) \
    _(tx_frames) _(tx_bytes) _(tx_doorbells) _(tx_completions) \
    _(tx_dropped) _(tx_full) \
    _(rx_frames) _(rx_bytes) _(rx_no_buffer) _(rx_truncated) \
    _(rx_bad_checksum) \
    _(wq_wraps) _(rq_wraps) _(cq_wraps)
/* clang-format on */

#define MODEL_COUNTER_FIELD(_name) uint64_t _name;


typedef struct {
    MODEL_COUNTERS(MODEL_COUNTER_FIELD)
} counters_t;


/* The numbers are those of the BAR's table. */
typedef enum {
    QUEUE_WQ = 1,
    QUEUE_RQ,
    QUEUE_CQ
} queue_kind_t;


typedef enum {
    QP_RESET,
    QP_INIT,
    QP_RTR,
    QP_RTS,
    QP_ERROR = 6
} qp_state_t;


/* Async events of uverbs */
enum {
    EVENT_QP_FATAL     = 1,
    EVENT_DEVICE_FATAL = 8,
    EVENT_PORT_ACTIVE  = 9,
    EVENT_PORT_ERROR   = 10,
    EVENT_GID_CHANGE   = 18
};


typedef struct {
    uint8_t bytes[ENTRY_SIZE];
} entry_t;


typedef struct queue {
    struct qp *qp;
    queue_kind_t kind;
    unsigned index;
    volatile uint32_t *registers; /* In the BAR */
    uint32_t written;             /* A bit for each register word */
    unsigned stops;               /* Writes of enable = 0 since the last of 1 */
    bool enabled;
    double stop_time; /* When a slow stop is over, or 0 */
    uint64_t base;
    unsigned size;
    struct queue *cq;
    /* Counts of entries, which do not wrap */
    uint64_t posted;
    uint64_t fetched;       /* In a CQ: written */
    uint64_t reported;      /* Covered by a completion, so the driver's again */
    entry_t seen[MAX_RING]; /* Each descriptor as it was when posted */
} queue_t;


typedef struct qp {
    struct context *context;
    struct vf *vf;
    unsigned slot; /* Among the VF's QPs */
    qp_state_t state;
    uint64_t user_handle;
    unsigned pd, send_cq, recv_cq; /* Handles */
    int socket_fd;
    struct sockaddr_in address;
    queue_t wq, rq, cqs[2]; /* cqs[1] is unused if both share cqs[0] */
} qp_t;


typedef struct vf {
    unsigned id;
    int bar_fd;
    uint8_t *bar;
    qp_t *qps[QPS_PER_VF];
} vf_t;


typedef enum {
    OBJECT_NONE,
    OBJECT_PD,
    OBJECT_MR,
    OBJECT_CQ,
    OBJECT_QP
} object_kind_t;


typedef struct {
    object_kind_t kind;
    unsigned pd;         /* Of an MR */
    uint64_t start, end; /* Of an MR, in whole pages */
    qp_t *qp;
} object_t;


/* An open file of the uverbs device */
typedef struct context {
    int channel;  /* -1 if the entry is free */
    int event_fd; /* -1 before GET_CONTEXT */
    pid_t pid;
    bool broken; /* It broke a rule, and its queues are served no more */
    object_t objects[MAX_OBJECTS]; /* By handle */
} context_t;


typedef struct {
    bool up;
    unsigned mtu;
    uint8_t mac[ETH_ALEN];
    in_addr_t ip;
} link_t;


typedef struct {
    const char *netdev;
    const char *counters_path;
    const char *fault; /* A way in which the card is broken, or "" */
    unsigned num_vfs;
    unsigned stop_ms;
    unsigned corrupt; /* Damages one in so many received frames */
    bool memlock;
} options_t;


typedef struct {
    options_t options;
    counters_t counters;
    link_t link;
    unsigned ifindex;
    int wire_fd;
    int link_fd;
    vf_t vfs[MAX_VFS];
    context_t contexts[MAX_CONTEXTS];
} model_t;


extern model_t model;


/* Visits every QP of the card. */
#define FOR_EACH_QP(_qp)                                                 \
    for (unsigned _i = 0; _i < model.options.num_vfs * QPS_PER_VF; ++_i) \
        if (((_qp) = model.vfs[_i / QPS_PER_VF].qps[_i % QPS_PER_VF]) != NULL)

/* Evaluates to whether the rule holds, and reports it if not. */
#define RULE(_context, _holds, ...) \
    ((_holds) || (violation(_context, __VA_ARGS__), false))


/* Ends the model, with errno's text, if a system call has not worked. */
static inline void must(bool worked, const char *what)
{
    if (!worked) {
        err(2, "%s", what);
    }
}

/* main.c */
void violation(context_t *context, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
bool has_fault(const char *name);
double seconds_now(void);

/* memory.c */
bool user_write(const context_t *context, uint64_t address, const void *data,
                size_t length);
bool user_is_mapped(const context_t *context, uint64_t address);
bool dma_check(const qp_t *qp, const char *what, uint64_t address,
               size_t length);
bool dma_read(const qp_t *qp, const char *what, uint64_t address, void *data,
              size_t length);
bool dma_write(const qp_t *qp, const char *what, uint64_t address,
               const void *data, size_t length);

/* verbs.c. These return an errno; @a fd_p is the descriptor in and out. */
int verbs_command(context_t *context, const uint8_t *data, size_t length,
                  int *fd_p);
int verbs_map(context_t *context, uint64_t offset, size_t length, int *fd_p);
void verbs_close(context_t *context);

/* qp.c */
int qp_create(context_t *context, unsigned pd, int socket_fd, bool shared_cq,
              qp_t **qp_p);
void qp_destroy(qp_t *qp);
void qp_fail_all(void);
void event_to_all(uint32_t type);

/* registers.c */
void bar_create(vf_t *vf);
void queue_init(queue_t *queue, qp_t *qp, queue_kind_t kind, unsigned index);
const char *queue_name(const queue_t *queue);
bool queue_is_running(const queue_t *queue);
void queue_halt(queue_t *queue);
bool queue_finish_stop(queue_t *queue);
void bar_store(context_t *context, const channel_request_t *request);

/* rings.c */
void ring_doorbell(queue_t *queue, uint64_t value);
void ring_transmit_all(void);
void ring_receive(qp_t *qp, const uint8_t *frame, size_t length, uint8_t flags);

/* wire.c */
void wire_open(void);
void wire_steer(const qp_t *qp, bool to_ring);
void wire_send(const qp_t *qp, uint8_t *frame, size_t length);
void wire_receive(void);
void wire_check_link(void);

/* sysfs.c */
void sysfs_create(void);
void sysfs_add_qp(const qp_t *qp);
void sysfs_remove_qp(const qp_t *qp);

#endif
