/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "measure.h"

#include <ucs/sys/math.h>

#include <stdlib.h>

/* A size is given up after this many misses while searching... */
#define CHECK_SEARCH_MISSES 2

/* ...and the one just above the result after this many. */
#define CHECK_FINAL_MISSES 8

/* After a loss, more are sent to tell a chance from a fault. */
#define CHECK_SAMPLES       40
#define CHECK_LOSSY_SAMPLES 120

#define CHECK_CONTACT_INTERVAL 0.2
#define CHECK_MIN_TIMEOUT      0.02
#define CHECK_LINGER           0.5

#define CHECK_ETHERNET_MTU 1500


static bool check_probe_is_answered(const check_probe_t *probe)
{
    return probe->round_trip >= 0;
}

static unsigned
check_measure_misses(const check_measure_t *measure, unsigned size)
{
    unsigned misses = 0;
    unsigned i;

    for (i = 0; i < measure->count; ++i) {
        misses += (measure->probes[i].size == size) &&
                  !check_probe_is_answered(&measure->probes[i]);
    }

    return misses;
}

/* All of the summary but the round trip */
static check_summary_t check_measure_count(const check_measure_t *measure)
{
    const check_probe_t *end = measure->probes + measure->count;
    check_summary_t summary  = {0};
    const check_probe_t *probe;

    for (probe = measure->probes; probe < end; ++probe) {
        if (check_probe_is_answered(probe) && (probe->size > summary.mtu)) {
            summary.mtu = probe->size;
        }
    }

    for (probe = measure->probes; probe < end; ++probe) {
        if (check_probe_is_answered(probe)) {
            ++summary.sent;
        } else if ((summary.sent > 0) && (probe->size <= summary.mtu)) {
            ++summary.sent;
            ++summary.lost;
        }
    }

    /* Loss makes a miss say less */
    summary.exact = (summary.mtu >= measure->largest) ||
                    (check_measure_misses(measure, summary.mtu + 1) >=
                     (CHECK_FINAL_MISSES * ((summary.lost > 0) ? 3 : 1)));
    return summary;
}

/* The next size to try, given that @a good works */
static unsigned
check_measure_search(const check_measure_t *measure, unsigned good)
{
    const unsigned guesses[] = {measure->hint, CHECK_ETHERNET_MTU};
    unsigned bad             = measure->largest + 1;
    unsigned size, i;

    for (i = 0; i < measure->count; ++i) {
        size = measure->probes[i].size;
        if ((size > good) && (size < bad) &&
            (check_measure_misses(measure, size) >= CHECK_SEARCH_MISSES)) {
            bad = size;
        }
    }

    if (bad > measure->largest) {
        return measure->largest;
    }

    for (i = 0; i < ucs_static_array_size(guesses); ++i) {
        if ((guesses[i] >= good) && (guesses[i] < bad)) {
            return guesses[i] + (guesses[i] == good);
        }
    }

    return (good + bad + 1) / 2;
}

void check_measure_init(check_measure_t *measure, unsigned largest)
{
    measure->largest = largest;
    measure->hint    = 0;
    measure->count   = 0;
}

unsigned check_measure_next_size(const check_measure_t *measure)
{
    check_summary_t summary = check_measure_count(measure);

    if (measure->count == CHECK_MAX_PROBES) {
        return 0;
    }

    if (summary.mtu == 0) {
        return CHECK_SMALL_SIZE;
    }

    if (!summary.exact) {
        return check_measure_search(measure, summary.mtu);
    }

    if (summary.sent >=
        ((summary.lost > 0) ? CHECK_LOSSY_SAMPLES : CHECK_SAMPLES)) {
        return 0;
    }

    return (summary.sent % 2) ? summary.mtu : CHECK_SMALL_SIZE;
}

double check_measure_due(const check_measure_t *measure)
{
    const check_probe_t *last;
    double quickest = -1;
    unsigned i;

    if (measure->count == 0) {
        return 0;
    }

    /* The first reply may have waited for ARP, so the least time is used */
    for (i = 0; i < measure->count; ++i) {
        if (check_probe_is_answered(&measure->probes[i]) &&
            ((quickest < 0) || (measure->probes[i].round_trip < quickest))) {
            quickest = measure->probes[i].round_trip;
        }
    }

    last = &measure->probes[measure->count - 1];
    if (quickest < 0) {
        return last->sent + CHECK_CONTACT_INTERVAL;
    }

    if ((check_measure_next_size(measure) == 0) &&
        (check_measure_count(measure).lost > 0)) {
        return last->sent + CHECK_LINGER;
    }

    return check_probe_is_answered(last) ?
                   last->sent :
                   (last->sent + CHECK_MIN_TIMEOUT +
                    ucs_min(2 * quickest, CHECK_CONTACT_INTERVAL));
}

void check_measure_sent(check_measure_t *measure, unsigned size, double now)
{
    measure->probes[measure->count++] = (check_probe_t){now, -1, size};
}

void check_measure_answered(check_measure_t *measure, uint32_t number,
                            unsigned size, double now)
{
    if ((number < measure->count) && (measure->probes[number].size == size) &&
        !check_probe_is_answered(&measure->probes[number])) {
        measure->probes[number].round_trip =
                (float)(now - measure->probes[number].sent);
    }
}

static int check_compare_times(const void *elem1, const void *elem2)
{
    float time1 = *(const float *)elem1, time2 = *(const float *)elem2;

    return (time1 > time2) - (time1 < time2);
}

check_summary_t check_measure_summary(const check_measure_t *measure)
{
    check_summary_t summary = check_measure_count(measure);
    float times[CHECK_MAX_PROBES];
    unsigned count = 0;
    unsigned i;

    for (i = 0; i < measure->count; ++i) {
        if (check_probe_is_answered(&measure->probes[i]) &&
            (measure->probes[i].size == CHECK_SMALL_SIZE)) {
            times[count++] = measure->probes[i].round_trip;
        }
    }

    if (count > 0) {
        qsort(times, count, sizeof(*times), check_compare_times);
        summary.round_trip = times[count / 2];
    }

    return summary;
}
