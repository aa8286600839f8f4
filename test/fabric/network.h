/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_FABRIC_NETWORK_H_
#define TEST_FABRIC_NETWORK_H_

/*
 * Machines around one switch, on ns-3's clock. A frame waits for its machine's
 * NIC, then in the switch's port to the other machine, then for that machine's
 * next interrupt. The engine's frames and TCP's take the same way.
 */

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <vector>

using nsec = int64_t;

constexpr nsec USEC = 1000;
constexpr nsec MSEC = 1000 * USEC;

/* Ethernet's header, checksum, preamble and gap */
constexpr unsigned ETHERNET_OVERHEAD = 38;

enum : uint8_t {
    NOT_ECT = 0,
    ECT_0   = 2,
    CE      = 3
};


/* ns-3's clock, from ns3.cc */
nsec clock_now();
void clock_at(nsec time, void (*handler)(void *), void *arg);
void clock_run_until(nsec time);
/* Drops all events and all of ns-3's nodes, and starts again at zero. */
void clock_reset();


struct machine;
struct frame;

/* Where frames end: a rank's socket, or one end of a TCP connection */
struct receiver {
    virtual ~receiver()                             = default;
    virtual void receive(std::unique_ptr<frame> in) = 0;

    machine *home   = nullptr;
    unsigned unsent = 0; /* Its bytes that wait for the NIC */
};


struct frame {
    virtual ~frame() = default;

    receiver *from = nullptr;
    receiver *to   = nullptr;
    unsigned size  = 0; /* Of the IP packet */
    uint8_t ecn    = NOT_ECT;
    nsec arrival   = 0;
};


/* The switch's port toward one machine */
struct port_config {
    double gbps        = 10;
    double queue       = 1 << 20; /* Bytes */
    double mark_above  = 0;       /* Bytes; 0 for tail drop alone */
    double loss        = 0;
    nsec delay         = 5 * USEC;
    double police_gbps = 0;
    double police_pps  = 0;
    nsec police_depth  = MSEC; /* The bucket holds this long at that rate */
};


struct port_stats {
    uint64_t frames  = 0;
    uint64_t dropped = 0; /* By the queue or the policer */
    uint64_t marked  = 0;
    std::vector<float> waits; /* Of the frames that passed, in microseconds */
};


struct machine {
    machine(std::mt19937_64 &random, double nic_gbps, const port_config &port,
            nsec moderation);

    /* The NIC may start on it at @a ready, which is now or later. */
    void transmit(std::unique_ptr<frame> out, nsec ready);
    /* How long a frame would wait in the port now */
    nsec port_wait() const;
    double uniform(double low, double high);

    std::mt19937_64 &random;
    const double nic_gbps;
    const port_config port;
    const nsec moderation; /* The least time between two interrupts */
    port_stats stats;
    double cable_loss = 0; /* On the way to the switch */

private:
    void reach_switch();
    void forward(std::unique_ptr<frame> in);
    bool police(const frame &in);
    void schedule_switch();
    void schedule_interrupt();
    void interrupt();

    std::deque<std::unique_ptr<frame>> m_leaving;
    std::deque<std::unique_ptr<frame>> m_arriving;
    double m_nic_free     = 0;
    double m_port_free    = 0;
    double m_bucket_full  = 0; /* When the policer's bucket will be */
    nsec m_next_interrupt = 0;
};


/* A sender that always has more to send */
struct flow {
    virtual ~flow() = default;
    /* What has arrived in order, with the headers of full frames added. So a
     * flow that fills a link and resends nothing gets all of its bit rate. */
    virtual double wire_bytes() const = 0;
};


enum class tcp_kind {
    NONE,
    RENO,
    CUBIC,
    DCTCP
};

/* From ns3.cc */
std::unique_ptr<flow> make_tcp_flow(tcp_kind kind, machine &from, machine &to,
                                    unsigned mtu, nsec start);

#endif
