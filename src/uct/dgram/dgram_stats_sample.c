/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Copies a few peers' numbers under the lock, and words them outside it. */

#include "dgram_iface.h"
#include "dgram_visit.h"

#define UCT_DGRAM_SAMPLE_PEERS 32

/* An application that polls frees the lock only for moments. */
#define UCT_DGRAM_SAMPLE_SPINS 256


typedef struct {
    uint8_t address[RDG_ADDRESS_SIZE];
    rdg_peer_counters_t counters;
    rdg_peer_info_t info; /* Its pointers are not valid */
} uct_dgram_peer_sample_t;


struct uct_dgram_sample {
    bool done; /* Atomic */
    unsigned cursor;
    unsigned total_peers;
    size_t memory;
    uint64_t counters[RDG_COUNTER_LAST];
    unsigned num_peers;
    uct_dgram_peer_sample_t peers[UCT_DGRAM_SAMPLE_PEERS];
};


/* The lock is held. */
static void
uct_dgram_sample_fill(uct_dgram_iface_t *iface, uct_dgram_sample_t *sample)
{
    rdg_engine_t *engine = iface->engine;
    uct_dgram_peer_sample_t *peer;

    /* An idle engine's clock stands still, but its waits grow. */
    rdg_engine_set_time(engine, uct_dgram_iface_now(iface));
    memcpy(sample->counters, rdg_engine_counters(engine),
           sizeof(sample->counters));
    sample->total_peers = rdg_engine_num_peers(engine);
    sample->memory      = rdg_engine_memory(engine);
    sample->num_peers   = 0;
    while (sample->num_peers < UCT_DGRAM_SAMPLE_PEERS) {
        peer = &sample->peers[sample->num_peers];
        if (!rdg_engine_next_peer(engine, &sample->cursor, &peer->info)) {
            sample->cursor = UCT_DGRAM_STATS_DONE;
            break;
        }

        memcpy(peer->address, peer->info.peer->address, sizeof(peer->address));
        peer->counters = *peer->info.counters;
        ++sample->num_peers;
    }
}

void uct_dgram_stats_tick(uct_dgram_iface_t *iface)
{
    uct_dgram_sample_t *sample;

    sample = __atomic_exchange_n(&iface->stats.wanted, NULL, __ATOMIC_ACQUIRE);
    if (sample != NULL) {
        uct_dgram_sample_fill(iface, sample);
        __atomic_store_n(&sample->done, true, __ATOMIC_RELEASE);
    }
}

/* Sleeps, for the application may share our core. False once time is up. */
static bool
uct_dgram_sample_pause(const uct_dgram_iface_t *iface, rdg_time_t deadline)
{
    const struct timespec pause = {0, 20 * RDG_USEC};

    return (uct_dgram_iface_now(iface) < deadline) &&
           ((nanosleep(&pause, NULL) == 0) || (errno == EINTR));
}

static bool uct_dgram_sample_lock(uct_dgram_iface_t *iface, rdg_time_t deadline)
{
    unsigned i;

    do {
        for (i = 0; i < UCT_DGRAM_SAMPLE_SPINS; ++i) {
            if (uct_dgram_visit_begin(iface->super.worker->async)) {
                return true;
            }
        }
    } while (uct_dgram_sample_pause(iface, deadline));
    return false;
}

static bool uct_dgram_sample_by_tick(uct_dgram_iface_t *iface,
                                     rdg_time_t deadline,
                                     uct_dgram_sample_t *sample)
{
    sample->done = false;
    __atomic_store_n(&iface->stats.wanted, sample, __ATOMIC_RELEASE);
    while (!__atomic_load_n(&sample->done, __ATOMIC_ACQUIRE)) {
        /* Once the tick has taken the sample, it must be left to finish. */
        if (!uct_dgram_sample_pause(iface, deadline) &&
            (__atomic_exchange_n(&iface->stats.wanted, NULL,
                                 __ATOMIC_RELAXED) != NULL)) {
            return false;
        }
    }
    return true;
}

static bool uct_dgram_sample_take(uct_dgram_iface_t *iface, rdg_time_t patience,
                                  uct_dgram_sample_t *sample)
{
    const rdg_time_t deadline = uct_dgram_iface_now(iface) + patience;

    if (iface->async.threaded) {
        if (!uct_dgram_sample_lock(iface, deadline)) {
            return false;
        }
        uct_dgram_sample_fill(iface, sample);
        uct_dgram_visit_end(iface->super.worker->async);
    } else if (pthread_equal(pthread_self(), iface->stats.owner)) {
        uct_dgram_iface_lock(iface);
        uct_dgram_sample_fill(iface, sample);
        uct_dgram_iface_unlock(iface);
    } else {
        return uct_dgram_sample_by_tick(iface, deadline, sample);
    }
    return true;
}

static void
uct_dgram_sample_put(ucs_string_buffer_t *text, const char *key, uint64_t value)
{
    ucs_string_buffer_appendf(text, " %s=%" PRIu64, key, value);
}

static void
uct_dgram_sample_name(const uct_dgram_iface_t *iface, ucs_string_buffer_t *text)
{
    ucs_string_buffer_appendf(text, "%s %s %s", iface->transport->name,
                              iface->link.device, iface->link.address);
}

static void uct_dgram_sample_iface_line(const uct_dgram_iface_t *iface,
                                        const uct_dgram_sample_t *sample,
                                        ucs_string_buffer_t *text)
{
    unsigned i;

    uct_dgram_sample_name(iface, text);
    ucs_string_buffer_appendf(text, ": backend=%s", iface->backend->name);
    uct_dgram_sample_put(text, "mtu",
                         iface->backend->max_packet + iface->link.header_size);
    uct_dgram_sample_put(text, "num_peers", sample->total_peers);
    uct_dgram_sample_put(text, "memory", sample->memory);
    for (i = 0; i < RDG_COUNTER_LAST; ++i) {
        uct_dgram_sample_put(text, rdg_counter_names[i], sample->counters[i]);
    }
    ucs_string_buffer_appendf(text, "\n");
}

static void uct_dgram_sample_peer_counters(const rdg_peer_counters_t *counters,
                                           ucs_string_buffer_t *text)
{
    unsigned i;

    uct_dgram_sample_put(text, "tx_packets", counters->tx_packets);
    uct_dgram_sample_put(text, "tx_bytes", counters->tx_bytes);
    uct_dgram_sample_put(text, "rx_packets", counters->rx_packets);
    uct_dgram_sample_put(text, "rx_bytes", counters->rx_bytes);
    for (i = 0; i < ucs_static_array_size(counters->resent); ++i) {
        uct_dgram_sample_put(text,
                             rdg_counter_names[RDG_COUNTER_RESENT_GAP + i],
                             counters->resent[i]);
    }
    uct_dgram_sample_put(text, "duplicates", counters->duplicates);
    uct_dgram_sample_put(text, "drops", counters->drops);
    uct_dgram_sample_put(text, "credit_stalls", counters->credit_stalls);
}

static void uct_dgram_sample_peer_line(const uct_dgram_iface_t *iface,
                                       const uct_dgram_peer_sample_t *peer,
                                       ucs_string_buffer_t *text)
{
    static const char *const waits[] = {[RDG_WAIT_NONE]        = "nothing",
                                        [RDG_WAIT_HANDSHAKE]   = "handshake",
                                        [RDG_WAIT_ACK]         = "ack",
                                        [RDG_WAIT_CREDIT]      = "credit",
                                        [RDG_WAIT_APPLICATION] = "application"};
    const rdg_peer_info_t *info      = &peer->info;
    char address[UCT_DGRAM_ADDRESS_STR_MAX];

    iface->backend->ops->address_str(iface->backend, peer->address, address,
                                     sizeof(address));
    uct_dgram_sample_name(iface, text);
    ucs_string_buffer_appendf(text, " to %s: state=%s waits_for=%s", address,
                              info->dead        ? "dead" :
                              info->established ? "established" :
                                                  "opening",
                              waits[info->wait]);
    uct_dgram_sample_put(text, "waited_ms", info->waited / RDG_MSEC);
    uct_dgram_sample_put(text, "oldest_unacked_ms",
                         info->oldest_unacked / RDG_MSEC);
    uct_dgram_sample_put(text, "unacked_bytes", info->unacked);
    uct_dgram_sample_put(text, "unread_ms", info->unread / RDG_MSEC);
    uct_dgram_sample_put(text, "endpoints", info->num_eps);
    uct_dgram_sample_put(text, "rtt_ns", info->rtt);
    uct_dgram_sample_put(text, "window", info->window);
    uct_dgram_sample_put(text, "path_mtu",
                         info->packet_size + uct_dgram_iface_header_size(
                                                     iface, peer->address));
    uct_dgram_sample_peer_counters(&peer->counters, text);
    ucs_string_buffer_appendf(text, "\n");
}

bool uct_dgram_stats_page(uct_dgram_iface_t *iface, rdg_time_t patience,
                          unsigned *cursor, ucs_string_buffer_t *text)
{
    uct_dgram_sample_t sample;
    unsigned i;

    sample.cursor = *cursor;
    if (!uct_dgram_sample_take(iface, patience, &sample)) {
        uct_dgram_sample_name(iface, text);
        ucs_string_buffer_appendf(text, ": busy\n");
        return false;
    }

    if (*cursor == 0) {
        uct_dgram_sample_iface_line(iface, &sample, text);
    }
    for (i = 0; i < sample.num_peers; ++i) {
        uct_dgram_sample_peer_line(iface, &sample.peers[i], text);
    }
    *cursor = sample.cursor;
    return true;
}

bool uct_dgram_stats_counters(uct_dgram_iface_t *iface, rdg_time_t patience,
                              uint64_t *counters)
{
    uct_dgram_sample_t sample;

    sample.cursor = UCT_DGRAM_STATS_DONE;
    if (!uct_dgram_sample_take(iface, patience, &sample)) {
        return false;
    }

    memcpy(counters, sample.counters, sizeof(sample.counters));
    return true;
}
