/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "ibud_resolver.h"

#include <ucs/datastruct/queue.h>

#include <errno.h>
#include <signal.h>

/* In each lane. It takes as many peers that fall silent at once to delay
 * another. */
#define UCT_IBUD_RESOLVER_MAX_THREADS 32


void uct_ibud_query_run(uct_ibud_query_t *query, struct ibv_pd *pd)
{
    query->ah = ibv_create_ah(pd, &query->attr);
    if (query->ah != NULL) {
        query->error = 0;
    } else {
        /* A timeout here means that ARP went unanswered. */
        query->error = ((errno == ETIMEDOUT) || (errno == 0)) ? EHOSTUNREACH :
                                                                errno;
    }
}

static void *uct_ibud_resolver_serve(void *arg)
{
    uct_ibud_lane_t *lane         = arg;
    uct_ibud_resolver_t *resolver = lane->resolver;
    uct_ibud_query_t *query;

    pthread_mutex_lock(&resolver->lock);
    while (!ucs_queue_is_empty(&lane->waiting)) {
        query = ucs_queue_pull_elem_non_empty(&lane->waiting, uct_ibud_query_t,
                                              queue);
        pthread_mutex_unlock(&resolver->lock);
        uct_ibud_query_run(query, resolver->pd);
        pthread_mutex_lock(&resolver->lock);
        ucs_queue_push(&resolver->answered, &query->queue);
        uct_ibud_mailbox_post(resolver->mailbox, UCT_IBUD_NEWS_RESOLVED);
    }

    --lane->num_threads;
    pthread_cond_signal(&resolver->thread_ended);
    pthread_mutex_unlock(&resolver->lock);
    return NULL;
}

/* The application's signals must not come to the thread. */
static bool uct_ibud_resolver_spawn(uct_ibud_lane_t *lane)
{
    sigset_t all, before;
    pthread_t thread;
    int error;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(&thread, NULL, uct_ibud_resolver_serve, lane);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return (error == 0) && (pthread_detach(thread) == 0);
}

void uct_ibud_resolver_submit(uct_ibud_resolver_t *resolver,
                              uct_ibud_query_t *query)
{
    uct_ibud_lane_t *lane = &resolver->lanes[query->doubtful];
    bool serve_here       = false;

    pthread_mutex_lock(&resolver->lock);
    ucs_queue_push(&lane->waiting, &query->queue);
    if (lane->num_threads < UCT_IBUD_RESOLVER_MAX_THREADS) {
        if (uct_ibud_resolver_spawn(lane)) {
            ++lane->num_threads;
        } else if (lane->num_threads == 0) {
            /* Where no thread is to be had, a stall is better than no answer.
             */
            lane->num_threads = 1;
            serve_here        = true;
        }
    }
    pthread_mutex_unlock(&resolver->lock);

    if (serve_here) {
        uct_ibud_resolver_serve(lane);
    }
}

uct_ibud_query_t *uct_ibud_resolver_collect(uct_ibud_resolver_t *resolver)
{
    ucs_queue_elem_t *elem;

    pthread_mutex_lock(&resolver->lock);
    elem = ucs_queue_pull(&resolver->answered);
    pthread_mutex_unlock(&resolver->lock);
    return (elem == NULL) ? NULL :
                            ucs_container_of(elem, uct_ibud_query_t, queue);
}

void uct_ibud_resolver_init(uct_ibud_resolver_t *resolver, struct ibv_pd *pd,
                            uct_ibud_mailbox_t *mailbox)
{
    unsigned i;

    resolver->pd      = pd;
    resolver->mailbox = mailbox;
    pthread_mutex_init(&resolver->lock, NULL);
    pthread_cond_init(&resolver->thread_ended, NULL);
    ucs_queue_head_init(&resolver->answered);
    for (i = 0; i < ucs_static_array_size(resolver->lanes); ++i) {
        resolver->lanes[i].resolver    = resolver;
        resolver->lanes[i].num_threads = 0;
        ucs_queue_head_init(&resolver->lanes[i].waiting);
    }
}

void uct_ibud_resolver_cleanup(uct_ibud_resolver_t *resolver)
{
    uct_ibud_lane_t *lanes = resolver->lanes;

    pthread_mutex_lock(&resolver->lock);
    ucs_queue_head_init(&lanes[0].waiting);
    ucs_queue_head_init(&lanes[1].waiting);
    while (lanes[0].num_threads + lanes[1].num_threads > 0) {
        pthread_cond_wait(&resolver->thread_ended, &resolver->lock);
    }
    pthread_mutex_unlock(&resolver->lock);

    pthread_cond_destroy(&resolver->thread_ended);
    pthread_mutex_destroy(&resolver->lock);
}
