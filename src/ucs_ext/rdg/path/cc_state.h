/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CC_STATE_H_
#define RDG_CC_STATE_H_

/*
 * The state of the congestion controller. Sizes are in bytes, times in
 * nanoseconds and rates in bytes per nanosecond. They are floats because a
 * window may be a thousandth of a packet, and grow by a hundredth of itself.
 */

#include <ucs_ext/rdg/io.h>

BEGIN_C_DECLS

/* An ack is for this many packets at least, unless the window is too small. */
#define RDG_CC_PACKETS_PER_ACK 5u


/* What the sender must keep to */
typedef struct {
    unsigned in_flight;
    unsigned burst;      /* Bytes that may leave back to back */
    float rate;          /* 0 if there is no pacing yet */
    bool rare_acks;      /* The rate holds without an ack in each round trip */
    rdg_time_t catch_up; /* So much of a late timer may be made up for */
    rdg_time_t loss_pause; /* For so long after a loss, no data may leave */
} rdg_cc_limits_t;


/* What an idle path keeps */
typedef struct {
    uint32_t window;
    uint32_t empty_loop;
    uint32_t queue_depth : 31;
    uint32_t congested : 1; /* Slow start has ended */
} rdg_cc_memory_t;


/* What a receiver with several busy senders tells each of them */
typedef struct {
    float mean_rate; /* Of those senders; 0 if there is no crowd */
    bool drain;      /* Let the queue drain, so that all see an empty path */
    bool squeezed;   /* Together they get far less than they once did */
} rdg_cc_crowd_t;


typedef struct {
    float loop;       /* From sending a byte to taking in its ack, smoothed */
    float empty_loop; /* The same without the queue; 0 until it is known */
    float base;       /* The least round trip */
    float latest;     /* The last round trip, or 0 */
    float queue;      /* The wait in the network now */
    float noise;      /* The mean difference between two round trips in a row */
    float round_noise; /* The same for the least of each round */
    bool one_way;
} rdg_cc_delay_t;


/* A round ends when a packet that was sent after its start is acknowledged. */
typedef struct {
    rdg_time_t start;
    float least_rtt; /* Of packets sent since the last cut */
    float prior_rtt; /* The same for the round before, or 0 */
    float acked;
    float marked;
    bool limited;
} rdg_cc_round_t;


/* Competition with flows that fill the queue whatever its delay */
typedef struct {
    float rtt;            /* What they cause alone; 0 if there are none */
    float probed_rtt;     /* The least in this probe */
    unsigned rounds_left; /* Until we trust the delay again */
    unsigned patience;    /* The rounds that the last competition began with */
    unsigned since_probe;
    unsigned doubts;       /* Losses in a row that its queue does not explain */
    unsigned probe_rounds; /* Left in which we stand back to measure rtt */
} rdg_cc_rival_t;


/* While a crowd lets the queue drain, each of its senders halves its rate. */
typedef struct {
    rdg_time_t sent; /* When the packet left that we last judged it by */
    float rtt;       /* That packet's; 0 if there is no drain */
} rdg_cc_drain_t;


/* What a cut for loss changes, and so what is restored if it was spurious */
typedef struct {
    float window;
    float peak;        /* The window that last filled the path */
    float max_burst;   /* As losses have limited it */
    float queue_depth; /* The wait at which the queue overflows, or 0 */
    bool slow_start;
    bool policed; /* Heavy losses came with no queue that we could see */
} rdg_cc_model_t;


typedef struct {
    float level; /* A leaky bucket of losses, which tells if they are heavy */
    float tolerance;      /* The share of losses that leaks out of it */
    float mean_run;       /* Bytes that are lost together */
    float share;          /* Of recent runs, those that were lost */
    float policed_window; /* What passed when policing was first seen */
    float debt;           /* Bytes to deliver before the window may grow */
    rdg_time_t lift_at;   /* When a very slow flow may try more, or 0 */
    unsigned quiet_rounds;
    float passed; /* Bytes delivered since the time below */
    rdg_time_t passed_since;
    float sustained_rate; /* Their mean rate, when the last episode began */
    /* The losses that one cut answers are an episode. */
    rdg_time_t episode_end;   /* For the time at which they were sent */
    rdg_time_t overshoot_end; /* Of what slow start sent too much */
    float episode_window;
    float episode_flight;
    float episode_lost;
    bool episode_heavy;
    rdg_cc_model_t before_episode;
} rdg_cc_losses_t;


typedef struct {
    rdg_cc_limits_t limits;
    rdg_cc_model_t model;
    rdg_cc_delay_t delay;
    rdg_cc_round_t round;
    rdg_cc_rival_t rival;
    rdg_cc_losses_t losses;
    rdg_cc_crowd_t crowd;
    rdg_cc_drain_t drain;
    bool multipath;        /* As in the last signal */
    bool restarted;        /* Slow start has had its turn on several paths */
    unsigned early_rounds; /* Left in which the first measurements are in doubt
                            */
    float packet_size;
    float device_burst;
    float delivery_rate; /* In the last round */
    float best_rate;     /* The highest of those, fading */
    float marked_share;  /* DCTCP's alpha */
    rdg_time_t last_cut;
    unsigned high_samples; /* In a row, that should end slow start */
    unsigned empty_rounds; /* In a row, with no queue */
    unsigned delay_cuts;   /* In a row, that did not bring the queue down */
    float cut_queues[2];   /* At the last two of those, newest first */
    float uncut_window;    /* Before the first */
} rdg_cc_t;

END_C_DECLS

#endif
