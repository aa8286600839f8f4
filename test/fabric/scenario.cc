/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "scenario.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>
#include <stdexcept>

static constexpr unsigned TRACE_POINTS = 200;


scenario::scenario(const std::string &text)
{
    const std::map<std::string, double *> fields = {
            {"gbps", &gbps},         {"host_gbps", &host_gbps},
            {"rtt", &rtt},           {"queue", &queue},
            {"mark", &mark},         {"moderation", &moderation},
            {"mtu", &mtu},           {"loss", &loss},
            {"police", &police},     {"police_pps", &police_pps},
            {"bucket", &bucket},     {"senders", &senders},
            {"machines", &machines}, {"ranks", &ranks},
            {"reno", &reno},         {"cubic", &cubic},
            {"dctcp", &dctcp},       {"stagger", &stagger},
            {"late", &late},         {"away", &away},
            {"pauses", &pauses},     {"rmem", &rmem},
            {"warm_up", &warm_up},   {"time", &time},
            {"seed", &seed},         {"first_loss", &first_loss}};
    std::istringstream words(text);
    std::string word;

    while (words >> word) {
        const size_t equals = word.find('=');
        const auto field    = fields.find(word.substr(0, equals));
        std::istringstream value(word.substr(equals + 1));

        if ((field == fields.end()) || !(value >> *field->second) ||
            !value.eof()) {
            throw std::runtime_error("'" + word +
                                     "' does not give a number to a field of "
                                     "test/fabric/scenario.h");
        }
    }
}

namespace {

class testbed {
public:
    explicit testbed(const scenario &setup);
    ~testbed();

    outcome measure(FILE *trace);

private:
    machine &add_machine(double nic_gbps, const port_config &port);
    rank &add_rank(machine &machine, application habit);
    void add_incast(const port_config &other);
    void add_all_to_all(const port_config &port);
    void add_tcp(tcp_kind kind, double count, const port_config &other);
    void run(nsec until, FILE *trace);
    double count(std::initializer_list<rdg_counter_t> counters) const;
    double resent() const;
    double arrived() const;
    double limit_gbps() const;

    const scenario &m_setup;
    std::mt19937_64 m_random;
    /* The port toward the first is the one that is measured. */
    std::vector<std::unique_ptr<machine>> m_machines;
    std::vector<std::unique_ptr<rank>> m_ranks;
    std::vector<std::unique_ptr<flow>> m_tcp;
    std::vector<const flow *> m_our_flows;
    std::vector<const flow *> m_tcp_flows;
};

} // namespace

static std::vector<double> progress(const std::vector<const flow *> &flows,
                                    const std::vector<double> &since = {})
{
    std::vector<double> bytes;

    for (size_t i = 0; i < flows.size(); ++i) {
        bytes.push_back(flows[i]->wire_bytes() -
                        (since.empty() ? 0 : since[i]));
    }
    return bytes;
}

static double sum(const std::vector<double> &values)
{
    return std::accumulate(values.begin(), values.end(), 0.0);
}

static double jain_index(const std::vector<double> &values)
{
    const double squares = std::inner_product(values.begin(), values.end(),
                                              values.begin(), 0.0);

    return (squares == 0) ? 0 :
                            (sum(values) * sum(values) / squares /
                             double(values.size()));
}

static double p99(std::vector<float> &values)
{
    if (values.empty()) {
        return 0;
    }

    const auto place = values.begin() + long(values.size() * 99 / 100);
    std::nth_element(values.begin(), place, values.end());
    return *place;
}

testbed::testbed(const scenario &setup)
    : m_setup(setup), m_random(uint64_t(setup.seed))
{
    port_config port, other;

    port.gbps       = setup.gbps;
    port.queue      = setup.queue * 1000;
    port.mark_above = setup.mark * 1000;
    port.delay      = nsec(setup.rtt * USEC / 2);

    other      = port;
    other.gbps = (setup.host_gbps > 0) ? setup.host_gbps : setup.gbps;

    port.loss         = setup.loss / 100;
    port.police_gbps  = setup.police;
    port.police_pps   = setup.police_pps;
    port.police_depth = nsec(setup.bucket * USEC);

    clock_reset();
    if (setup.machines > 0) {
        add_all_to_all(port);
    } else {
        add_machine(setup.gbps, port);
        add_incast(other);
    }

    add_tcp(tcp_kind::RENO, setup.reno, other);
    add_tcp(tcp_kind::CUBIC, setup.cubic, other);
    add_tcp(tcp_kind::DCTCP, setup.dctcp, other);
}

testbed::~testbed()
{
    clock_reset();
}

machine &testbed::add_machine(double nic_gbps, const port_config &port)
{
    return *m_machines.emplace_back(std::make_unique<machine>(
            m_random, nic_gbps, port, nsec(m_setup.moderation * USEC)));
}

rank &testbed::add_rank(machine &machine, application habit)
{
    const rank_config config = {unsigned(m_setup.mtu), m_setup.rmem * 1000,
                                habit};

    return *m_ranks.emplace_back(std::make_unique<rank>(machine, config));
}

void testbed::add_incast(const port_config &other)
{
    rank &target = add_rank(*m_machines[0],
                            (m_setup.pauses > 0) ? application::PAUSES :
                            (m_setup.away > 1)   ? application::IS_AWAY :
                                                   application::POLLS);

    for (int i = 0; i < m_setup.senders; ++i) {
        machine &home      = add_machine(other.gbps, other);
        rank &sender       = add_rank(home, (m_setup.away > 0) ?
                                                    application::IS_AWAY :
                                                    application::POLLS);
        const double start = std::max(m_setup.late, 0.0) +
                             (i * m_setup.stagger) + home.uniform(0, 20);

        home.cable_loss = (i == 0) ? (m_setup.first_loss / 100) : 0;
        m_our_flows.push_back(&sender.stream_to(target, nsec(start * USEC)));
    }
}

void testbed::add_all_to_all(const port_config &port)
{
    for (int i = 0; i < m_setup.machines; ++i) {
        machine &home = add_machine(port.gbps, port);

        for (int j = 0; j < m_setup.ranks; ++j) {
            add_rank(home, application::POLLS);
        }
    }

    for (const auto &from : m_ranks) {
        for (const auto &to : m_ranks) {
            if (from->home == to->home) {
                continue;
            }

            const flow &added = from->stream_to(
                    *to, nsec(from->home->uniform(0, 100) * USEC));
            if (to->home == m_machines[0].get()) {
                m_our_flows.push_back(&added);
            }
        }
    }
}

void testbed::add_tcp(tcp_kind kind, double count, const port_config &other)
{
    for (int i = 0; i < count; ++i) {
        machine &home      = add_machine(other.gbps, other);
        const double start = std::max(-m_setup.late, 0.0) + home.uniform(0, 20);

        m_tcp.push_back(make_tcp_flow(kind, home, *m_machines[0],
                                      unsigned(m_setup.mtu),
                                      nsec(start * USEC)));
        m_tcp_flows.push_back(m_tcp.back().get());
    }
}

void testbed::run(nsec until, FILE *trace)
{
    const nsec step = nsec(m_setup.warm_up + m_setup.time) * USEC /
                      TRACE_POINTS;

    while ((trace != nullptr) && (clock_now() + step <= until)) {
        const std::vector<double> ours = progress(m_our_flows);
        const std::vector<double> tcp  = progress(m_tcp_flows);

        clock_run_until(clock_now() + step);
        fprintf(trace, "%.3f %.3f %.3f %.1f\n", double(clock_now()) / MSEC,
                sum(progress(m_our_flows, ours)) * 8 / double(step),
                sum(progress(m_tcp_flows, tcp)) * 8 / double(step),
                double(m_machines[0]->port_wait()) / USEC);
    }
    clock_run_until(until);
}

double testbed::count(std::initializer_list<rdg_counter_t> counters) const
{
    uint64_t total = 0;

    for (const auto &each : m_ranks) {
        for (const rdg_counter_t which : counters) {
            total += each->counter(which);
        }
    }
    return double(total);
}

double testbed::resent() const
{
    return count({RDG_COUNTER_RESENT_GAP, RDG_COUNTER_RESENT_TIME,
                  RDG_COUNTER_RESENT_TAIL});
}

double testbed::arrived() const
{
    double total = 0;

    for (const auto &each : m_ranks) {
        total += (each->home == m_machines[0].get()) ? each->bulk_bytes() : 0;
    }
    return total;
}

double testbed::limit_gbps() const
{
    if (m_setup.police_pps > 0) {
        return m_setup.police_pps * (m_setup.mtu + ETHERNET_OVERHEAD) * 8 / 1e9;
    }
    return (m_setup.police > 0) ? m_setup.police : m_setup.gbps;
}

outcome testbed::measure(FILE *trace)
{
    const double capacity = limit_gbps() * m_setup.time * USEC / 8;
    const auto data_sent  = [this] {
        return count({RDG_COUNTER_TX_PACKETS}) -
               count({RDG_COUNTER_TX_ACKS, RDG_COUNTER_TX_PROBES});
    };
    port_stats &stats = m_machines[0]->stats;
    outcome result;

    run(nsec(m_setup.warm_up * USEC), trace);

    std::vector<double> ours = progress(m_our_flows);
    std::vector<double> tcp  = progress(m_tcp_flows);
    const double sent_before = data_sent(), resent_before = resent();
    const double arrived_before = arrived();

    stats = {};
    run(clock_now() + nsec(m_setup.time * USEC), trace);

    /* Late acks may be for bytes that arrived during the warm-up. */
    ours        = progress(m_our_flows, ours);
    tcp         = progress(m_tcp_flows, tcp);
    result.ours = std::min(sum(ours), arrived() - arrived_before) / capacity;
    result.tcp  = sum(tcp) / capacity;
    result.fairness = jain_index(ours.empty() ? tcp : ours);
    result.resent   = (resent() - resent_before) /
                    std::max(data_sent() - sent_before, 1.0);
    result.dropped = double(stats.dropped) /
                     std::max(double(stats.frames), 1.0);
    result.p99_wait = p99(stats.waits);
    result.failed   = std::any_of(m_ranks.begin(), m_ranks.end(),
                                  [](auto &each) { return each->has_failed(); });
    return result;
}

outcome run_scenario(const scenario &setup, FILE *trace)
{
    return testbed(setup).measure(trace);
}
