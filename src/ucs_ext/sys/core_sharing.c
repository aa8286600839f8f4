/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "core_sharing.h"

#include <ucs/sys/math.h>

#include <sys/resource.h>

#define UCSX_CORE_SAMPLE_INTERVAL (4 * UINT64_C(1000000))

/* Linux's shortest time slice is 0.7 ms. A thread whose turns are well below
 * that is giving its core up. */
#define UCSX_CORE_SHORT_TURN (250 * UINT64_C(1000))

/* Fewer switches may be interrupts' threads, or our own async thread. */
#define UCSX_CORE_MIN_SWITCHES 8

/* A smaller share of the core is more likely a thread that has slept. */
#define UCSX_CORE_MAX_CROWDING UINT64_C(32)


void ucsx_core_sharing_update(ucsx_core_sharing_t *sharing, uint64_t cpu_time,
                              uint64_t switches, uint64_t sleeps, uint64_t now)
{
    /* The totals fall if another thread has taken the last sample. */
    const bool valid = (cpu_time >= sharing->cpu_time) &&
                       (switches >= sharing->switches);
    const uint64_t ran   = cpu_time - sharing->cpu_time;
    const uint64_t turns = switches - sharing->switches;

    /* A thread that gets little of its core needs longer to give a verdict. */
    if (valid && (turns < UCSX_CORE_MIN_SWITCHES) &&
        (ran < UCSX_CORE_MIN_SWITCHES * UCSX_CORE_SHORT_TURN)) {
        return;
    }

    sharing->shared = valid && (ran < turns * UCSX_CORE_SHORT_TURN);
    /* The time in which it did not run was a wait, unless it has slept.
     * One sleep may last longer than many waits. */
    sharing->crowding = (valid &&
                         (turns > UCSX_CORE_MIN_SWITCHES *
                                          (sleeps - sharing->sleeps))) ?
                                ucs_min((now - sharing->time) / (ran + 1),
                                        UCSX_CORE_MAX_CROWDING) :
                                0;
    sharing->time     = now;
    sharing->sleeps   = sleeps;
    sharing->cpu_time = cpu_time;
    sharing->switches = switches;
}

static uint64_t ucsx_core_nsec(struct timeval time)
{
    return (time.tv_sec * UINT64_C(1000000000)) +
           (time.tv_usec * UINT64_C(1000));
}

void ucsx_core_sharing_sample(ucsx_core_sharing_t *sharing, uint64_t now)
{
    struct rusage usage;

    sharing->next_sample = now + UCSX_CORE_SAMPLE_INTERVAL;
    if (getrusage(RUSAGE_THREAD, &usage) == 0) {
        ucsx_core_sharing_update(sharing,
                                 ucsx_core_nsec(usage.ru_utime) +
                                         ucsx_core_nsec(usage.ru_stime),
                                 usage.ru_nivcsw, usage.ru_nvcsw, now);
    }
}
