/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "network.h"

#include <algorithm>
#include <cmath>

/* Even with no moderation, the kernel takes frames in batches. */
static constexpr nsec POLL_INTERVAL = 2 * USEC;


static double wire_time(const frame &frame, double gbps)
{
    return (frame.size + ETHERNET_OVERHEAD) * 8 / gbps;
}

machine::machine(std::mt19937_64 &random, double nic_gbps,
                 const port_config &port, nsec moderation)
    : random(random), nic_gbps(nic_gbps), port(port),
      moderation(std::max(moderation, POLL_INTERVAL))
{
}

double machine::uniform(double low, double high)
{
    return low + ((high - low) * std::ldexp(random() >> 11, -53));
}

nsec machine::port_wait() const
{
    return std::max<nsec>(m_port_free - clock_now(), 0);
}

void machine::transmit(std::unique_ptr<frame> out, nsec ready)
{
    m_nic_free = std::max<double>(m_nic_free, ready) +
                 wire_time(*out, nic_gbps);

    /* Clocks differ, so two NICs do not stay in step and always win or lose. */
    out->arrival = m_nic_free + uniform(0, wire_time(*out, nic_gbps));
    out->from->unsent += out->size;
    m_leaving.push_back(std::move(out));
    if (m_leaving.size() == 1) {
        schedule_switch();
    }
}

void machine::schedule_switch()
{
    clock_at(
            m_leaving.front()->arrival,
            [](void *self) { static_cast<machine *>(self)->reach_switch(); },
            this);
}

void machine::reach_switch()
{
    std::unique_ptr<frame> out = std::move(m_leaving.front());
    machine &target            = *out->to->home;

    m_leaving.pop_front();
    out->from->unsent -= out->size;
    if (!m_leaving.empty()) {
        schedule_switch();
    }
    if ((cable_loss == 0) || (uniform(0, 1) >= cable_loss)) {
        target.forward(std::move(out));
    }
}

/* Returns whether the token bucket lets it pass. */
bool machine::police(const frame &in)
{
    const double now  = clock_now();
    const double cost = (port.police_gbps > 0) ?
                                wire_time(in, port.police_gbps) :
                        (port.police_pps > 0) ? (1e9 / port.police_pps) :
                                                0;

    if (m_bucket_full > now + port.police_depth) {
        return false;
    }

    m_bucket_full = std::max(m_bucket_full, now) + cost;
    return true;
}

void machine::forward(std::unique_ptr<frame> in)
{
    const nsec wait     = port_wait();
    const double queued = wait * port.gbps / 8;

    ++stats.frames;
    if (!police(*in) || (queued + in->size > port.queue)) {
        ++stats.dropped;
        return;
    }

    if ((port.mark_above > 0) && (queued > port.mark_above) &&
        (in->ecn != NOT_ECT)) {
        in->ecn = CE;
        ++stats.marked;
    }

    stats.waits.push_back(float(wait) / USEC);
    m_port_free = std::max<double>(m_port_free, clock_now()) +
                  wire_time(*in, port.gbps);
    if ((port.loss > 0) && (uniform(0, 1) < port.loss)) {
        return;
    }

    in->arrival = nsec(m_port_free) + port.delay;
    m_arriving.push_back(std::move(in));
    if (m_arriving.size() == 1) {
        schedule_interrupt();
    }
}

void machine::schedule_interrupt()
{
    clock_at(
            std::max(m_arriving.front()->arrival, m_next_interrupt),
            [](void *self) { static_cast<machine *>(self)->interrupt(); },
            this);
}

/* The kernel stamps a frame when it takes it from the NIC, so the wait for the
 * interrupt looks like part of the network's delay. */
void machine::interrupt()
{
    const nsec now = clock_now();

    m_next_interrupt = now + nsec(moderation * uniform(0.95, 1.05));
    while (!m_arriving.empty() && (m_arriving.front()->arrival <= now)) {
        std::unique_ptr<frame> in = std::move(m_arriving.front());
        receiver &target          = *in->to;

        m_arriving.pop_front();
        in->arrival = now;
        target.receive(std::move(in));
    }

    if (!m_arriving.empty()) {
        schedule_interrupt();
    }
}
