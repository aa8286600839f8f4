/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_FABRIC_SCENARIO_H_
#define TEST_FABRIC_SCENARIO_H_

/* Traffic through one port of the switch, and what is measured there. */

#include "rank.h"

#include <cstdio>
#include <string>

/* Sizes are in KB of 1,000 bytes, times in microseconds, rates in Gb/s. */
struct scenario {
    double gbps       = 10;
    double host_gbps  = 0; /* The senders' NICs; 0 for the same */
    double rtt        = 50;
    double queue      = 1000;
    double mark       = 0;
    double moderation = 0;
    double mtu        = 1500;
    double loss       = 0; /* Percent, on the way to the receiver */
    double first_loss = 0; /* The same, on our first sender's own cable */
    double police     = 0;
    double police_pps = 0;
    double bucket     = 1000; /* The policer's depth, as a time */
    double senders    = 1;    /* Of ours, each on a machine of its own */
    double machines   = 0;    /* If not 0: all-to-all, with this many */
    double ranks      = 1;    /* On each of those */
    double reno       = 0;    /* Flows of TCP */
    double cubic      = 0;
    double dctcp      = 0;
    double stagger    = 0; /* Between the starts of our senders */
    double late       = 0; /* We start so long after TCP; before, if negative */
    double away       = 0; /* 1: the senders' applications; 2: all of them */
    double pauses     = 0; /* 1 if the receiver does */
    double rmem       = 4194.304;
    double warm_up    = 10000;
    double time       = 20000;
    double seed       = 1;

    /* Takes words of the form field=number. */
    explicit scenario(const std::string &text);
};


/* Shares are of the port's rate, or of the policer's. */
struct outcome {
    double ours     = 0;
    double tcp      = 0;
    double fairness = 0; /* Jain's index over our flows, or else over TCP's */
    double resent   = 0; /* The share of our packets */
    double dropped  = 0; /* The share of all frames, at the port */
    double p99_wait = 0; /* In the port */
    bool failed     = false;
};


/* If @a trace is given, it gets lines of: milliseconds, our Gb/s, TCP's Gb/s,
 * and the wait in the port in microseconds. */
outcome run_scenario(const scenario &setup, FILE *trace = nullptr);

#endif
