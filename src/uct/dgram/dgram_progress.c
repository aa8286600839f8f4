/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_progress.h"
#include "dgram_async.h"
#include "dgram_report.h"
#include "dgram_round.h"
#include "dgram_wakeup.h"

/* What one progress call moves at most for large transfers. A program that
 * computes between its calls would otherwise get a few datagrams for each. */
#define UCT_DGRAM_PROGRESS_BYTES (2 * UCS_MBYTE)


/* Runs further rounds while they move bulk data, and the application has
 * nothing to act on. Returns their events, and moves *now_p on. */
static UCS_F_NOINLINE unsigned
uct_dgram_progress_bulk(uct_dgram_iface_t *iface, rdg_time_t *now_p)
{
    size_t bytes = rdg_engine_bulk_moved(iface->engine), total = 0;
    unsigned num_received, count                               = 0;

    while (bytes > 0) {
        *now_p = uct_dgram_iface_now(iface);
        uct_dgram_async_after_bulk_round(iface, *now_p);
        total += bytes;
        if (total >= UCT_DGRAM_PROGRESS_BYTES) {
            break;
        }

        count += uct_dgram_round_run(iface, RDG_ROUND_FOREGROUND, *now_p,
                                     &num_received);
        bytes = rdg_engine_bulk_moved(iface->engine);
    }
    return count;
}

unsigned uct_dgram_iface_progress(uct_iface_h tl_iface)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);
    unsigned num_received, count = 0;
    rdg_time_t now;

    if (uct_dgram_iface_is_inherited(iface)) {
        return 0;
    }

    uct_dgram_iface_lock(iface);

    /* A handler may call progress, but the receive buffer is in use. */
    if (ucs_likely(!iface->in_round)) {
        now   = uct_dgram_iface_now(iface);
        count = uct_dgram_round_run(iface, RDG_ROUND_FOREGROUND, now,
                                    &num_received);
        if (ucs_unlikely(rdg_engine_bulk_moved(iface->engine) > 0)) {
            count += uct_dgram_progress_bulk(iface, &now);
        }
        if (ucs_unlikely(iface->wakeup.watches_backend)) {
            uct_dgram_wakeup_after_progress(iface, now, count + num_received);
        }
        if (ucs_unlikely(iface->report.has_unlogged)) {
            uct_dgram_report_summary(iface, false);
        }
        uct_dgram_async_after_call(iface, now);
        if (uct_dgram_fsm_renewal_is_due(&iface->async.fsm, now, count > 0)) {
            uct_dgram_async_renew_timer(iface, now);
        }
    }

    uct_dgram_iface_unlock(iface);
    return count;
}

void uct_dgram_iface_progress_enable(uct_iface_h tl_iface, unsigned flags)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);

    /* UCP arms an iface when it disables its progress, and UCT has no call to
     * disarm one. A thread may be asleep on it by now, so a signal disarms it.
     */
    uct_dgram_iface_lock(iface);
    if ((iface->super.progress_flags == 0) && (iface->wakeup.armed != 0) &&
        !uct_dgram_iface_is_inherited(iface)) {
        uct_dgram_wakeup_signal(&iface->wakeup);
    }
    uct_base_iface_progress_enable(tl_iface, flags);
    uct_dgram_iface_unlock(iface);
}

ucs_status_t uct_dgram_iface_flush(uct_iface_h tl_iface, unsigned flags,
                                   uct_completion_t *comp)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);
    const rdg_time_t now     = uct_dgram_iface_now(iface);
    ucs_status_t status;
    unsigned count;

    if (uct_dgram_iface_is_inherited(iface)) {
        return UCS_ERR_CANCELED;
    }

    uct_dgram_iface_lock(iface);
    rdg_engine_set_time(iface->engine, now);
    status = rdg_engine_flush(iface->engine, comp, &count);

    /* Each endpoint whose flush has started will update the completion. So an
     * error of another endpoint must be reported through the completion too. */
    if (count > 0) {
        comp->count += count - 1;
        if (UCS_STATUS_IS_ERR(status)) {
            uct_completion_update_status(comp, status);
        }
        status = UCS_INPROGRESS;
    }

    if (status == UCS_INPROGRESS) {
        UCT_TL_IFACE_STAT_FLUSH_WAIT(&iface->super);
        uct_dgram_async_after_call(iface, now);
    } else {
        UCT_TL_IFACE_STAT_FLUSH(&iface->super);
    }
    uct_dgram_iface_unlock(iface);
    return status;
}

ucs_status_t uct_dgram_iface_fence(uct_iface_h tl_iface, unsigned flags)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);

    uct_dgram_iface_lock(iface);
    rdg_engine_fence(iface->engine);
    uct_dgram_iface_unlock(iface);
    UCT_TL_IFACE_STAT_FENCE(&iface->super);
    return UCS_OK;
}

ucs_status_t uct_dgram_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p)
{
    *fd_p = ucs_derived_of(tl_iface, uct_dgram_iface_t)->wakeup.epoll_fd;
    return UCS_OK;
}

static ucs_status_t
uct_dgram_iface_arm(uct_dgram_iface_t *iface, unsigned events)
{
    ucs_status_t status;
    rdg_time_t now;
    bool idle;

    if (iface->in_round || uct_dgram_wakeup_has_events(iface, events)) {
        return UCS_ERR_BUSY;
    }

    status = uct_dgram_wakeup_prepare(iface);
    if (status != UCS_OK) {
        return status;
    }

    /* This also sends the batches and acks that were being held. */
    idle = uct_dgram_round_drain(iface, RDG_ROUND_BACKGROUND, true).drained &&
           !uct_dgram_wakeup_has_events(iface, events);
    now = uct_dgram_iface_now(iface);
    uct_dgram_wakeup_arm(&iface->wakeup, idle ? events : 0, now);
    uct_dgram_async_after_call(iface, now);
    if (ucs_unlikely(iface->async.fsm.core_wait != 0) && idle) {
        /* A sleeper does not wait for its core, so the timer must not either.
         */
        uct_dgram_async_renew_timer(iface, now);
    }
    return idle ? UCS_OK : UCS_ERR_BUSY;
}

ucs_status_t uct_dgram_iface_event_arm(uct_iface_h tl_iface, unsigned events)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);
    ucs_status_t status;

    /* UCP takes any other error for fatal. */
    if (uct_dgram_iface_is_inherited(iface)) {
        return UCS_ERR_BUSY;
    }

    uct_dgram_iface_lock(iface);
    status = uct_dgram_iface_arm(iface, events);

    /* When UCP arms an iface whose progress is disabled, it does not pass
     * "busy" on to the application, which would then sleep. An event does get
     * through. */
    if ((status == UCS_ERR_BUSY) && (iface->super.progress_flags == 0)) {
        uct_dgram_wakeup_signal(&iface->wakeup);
        status = UCS_OK;
    }
    uct_dgram_iface_unlock(iface);
    return status;
}
