/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* A VF's BAR, and the order in which its registers may be written. */

#include "model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BIT(_word) (1u << (_word))

/* Where the registers of each kind of queue start */
#define BAR_QUEUES(_kind) (0x1c00u - ((_kind)*0x800u) + 0x80u)

/* Registers, as numbers of 32-bit words */
enum {
    BASE_LOW,
    BASE_HIGH,
    SIZE,
    POSTED    = 4,
    CQ_INDEX  = 6,
    ENABLE    = 8,
    RUNNING   = 10,
    FETCHED   = 12,
    NUM_WORDS = CHANNEL_QUEUE_STRIDE / 4
};

#define RING_WORDS  (BIT(BASE_LOW) | BIT(BASE_HIGH) | BIT(SIZE))
#define QUEUE_WORDS (RING_WORDS | BIT(CQ_INDEX))
#define CQ_ONES     (BIT(6) | BIT(12) | BIT(16)) /* Colour, its start, entries */


/* The registers that must be written before a queue runs; no others exist. */
static const struct {
    const char *name;
    uint32_t free, zeros, ones;
    unsigned min_size, max_size, count;
} kinds[] = {
        [QUEUE_WQ] = {"WQ", QUEUE_WORDS,
                      BIT(POSTED) | BIT(FETCHED) | BIT(16) | BIT(18) | BIT(20),
                      0, 32, MAX_RING, QPS_PER_VF + 1},
        [QUEUE_RQ] = {"RQ", QUEUE_WORDS,
                      BIT(POSTED) | BIT(FETCHED) | BIT(14) | BIT(16) | BIT(18),
                      0, 32, MAX_RING, QPS_PER_VF + 1},
        [QUEUE_CQ] = {"CQ", RING_WORDS,
                      BIT(4) | BIT(8) | BIT(10) | BIT(14) | BIT(18) | BIT(20) |
                              BIT(22) | BIT(23),
                      CQ_ONES, 64, 65536, 2 * (QPS_PER_VF + 1)}};


void bar_create(vf_t *vf)
{
    uint32_t *word;
    unsigned kind;

    vf->bar_fd = memfd_create("vic_bar", 0);
    must(ftruncate(vf->bar_fd, BAR_SIZE) == 0, "memfd_create");
    vf->bar = mmap(NULL, BAR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                   vf->bar_fd, 0);
    must(vf->bar != MAP_FAILED, "mmap");

    word    = (uint32_t *)vf->bar;
    *word++ = has_fault("magic") ? 0xffffffff : 0x766e6963;
    *word++ = 0;

    /* Entries that a driver must pass over: devcmd, and WQs in another BAR */
    memcpy(word, (uint32_t[]){16, 0x400, 128, QUEUE_WQ | (1 << 8), 0, 64}, 24);
    word += 6;
    for (kind = QUEUE_CQ; kind >= QUEUE_WQ; --kind) {
        *word++ = kind;
        *word++ = has_fault("table") ? BAR_SIZE : BAR_QUEUES(kind);
        *word++ = kinds[kind].count;
    }
}

/* The registers hold what their last owner left. */
void queue_init(queue_t *queue, qp_t *qp, queue_kind_t kind, unsigned index)
{
    unsigned word;

    queue->qp        = qp;
    queue->kind      = kind;
    queue->index     = index;
    queue->registers = (uint32_t *)(qp->vf->bar + BAR_QUEUES(kind) +
                                    (index * CHANNEL_QUEUE_STRIDE));
    for (word = 0; word < NUM_WORDS; ++word) {
        queue->registers[word] = 0x15;
    }
    queue->registers[RUNNING] = 0;
}

const char *queue_name(const queue_t *queue)
{
    return kinds[queue->kind].name;
}

bool queue_is_running(const queue_t *queue)
{
    return queue->registers[RUNNING] != 0;
}

void queue_halt(queue_t *queue)
{
    queue->registers[RUNNING] = 0;
    queue->stop_time          = 0;
}

/* Tells whether the queue is still stopping. */
bool queue_finish_stop(queue_t *queue)
{
    if ((queue->stop_time != 0) && (seconds_now() >= queue->stop_time)) {
        queue_halt(queue);
    }
    return queue->stop_time != 0;
}

static void queue_stop(queue_t *queue)
{
    queue->enabled = false;
    ++queue->stops;
    if (has_fault("stuck")) {
        return;
    } else if ((model.options.stop_ms == 0) || !queue_is_running(queue)) {
        queue_halt(queue);
    } else if (queue->stop_time == 0) {
        queue->stop_time = seconds_now() + (model.options.stop_ms * 1e-3);
    }
}

static uint32_t queue_words(const queue_t *queue)
{
    return kinds[queue->kind].free | kinds[queue->kind].zeros |
           kinds[queue->kind].ones;
}

static bool queue_load_ring(queue_t *queue)
{
    context_t *context = queue->qp->context;
    const char *name   = queue_name(queue);
    uint32_t missing   = queue_words(queue) & ~queue->written;

    queue->base = ((uint64_t)queue->registers[BASE_HIGH] << 32) |
                  queue->registers[BASE_LOW];
    queue->size = queue->registers[SIZE];
    return RULE(context, missing == 0,
                "wrong sequence: enabled before %s register 0x%x was written",
                name, 4 * __builtin_ctz(missing)) &&
           RULE(context, queue->base % 512 == 0, "the %s ring is not aligned",
                name) &&
           RULE(context,
                (queue->size >= kinds[queue->kind].min_size) &&
                        (queue->size <= kinds[queue->kind].max_size) &&
                        (queue->size % 32 == 0),
                "a %s cannot have %u entries", name, queue->size) &&
           dma_check(queue->qp, name, queue->base, queue->size * ENTRY_SIZE);
}

/* An entry left from an earlier lap would pass for a new completion. */
static bool cq_is_clean(const queue_t *cq)
{
    static entry_t ring[65536];
    unsigned i;

    if (!dma_read(cq->qp, "CQ", cq->base, ring, cq->size * ENTRY_SIZE)) {
        return false;
    }

    for (i = 0; (i < cq->size) && !(ring[i].bytes[15] & 0x80); ++i) {
    }
    return RULE(cq->qp->context, (cq->fetched > 0) || (i == cq->size),
                "the CQ ring was not cleared");
}

static void queue_start(queue_t *queue)
{
    qp_t *qp = queue->qp;

    if (RULE(qp->context, qp->state >= QP_RTS,
             "wrong sequence: %s enabled in QP state %u", queue_name(queue),
             qp->state) &&
        queue_load_ring(queue) && queue_load_ring(queue->cq) &&
        cq_is_clean(queue->cq) &&
        RULE(qp->context, queue->registers[CQ_INDEX] == queue->cq->index,
             "the %s names CQ %u, and was given %u", queue_name(queue),
             queue->registers[CQ_INDEX], queue->cq->index)) {
        queue->enabled            = true;
        queue->stops              = 0;
        queue->registers[RUNNING] = qp->state == QP_RTS;
    }
}

static bool queue_is_idle(const queue_t *queue)
{
    const qp_t *qp = queue->qp;

    if (queue->kind == QUEUE_CQ) {
        return !queue_is_running(&qp->wq) && !queue_is_running(&qp->rq);
    }

    /* An RQ can miss the first stop. */
    return !queue_is_running(queue) &&
           (queue->stops > (queue->kind == QUEUE_RQ));
}

static void queue_program(queue_t *queue, unsigned word, uint32_t value)
{
    context_t *context = queue->qp->context;
    const char *name   = queue_name(queue);

    if (RULE(context, queue_words(queue) & BIT(word),
             "%s register 0x%x is not for the driver to write", name,
             4 * word) &&
        RULE(context, queue_is_idle(queue),
             "wrong sequence: %s register 0x%x written before the queue was "
             "stopped",
             name, 4 * word) &&
        RULE(context,
             (kinds[queue->kind].free & BIT(word)) ||
                     (value == !!(kinds[queue->kind].ones & BIT(word))),
             "%s register 0x%x cannot be %u", name, 4 * word, value)) {
        queue->registers[word] = value;
        queue->written |= BIT(word);
    }
}

static void
queue_store(queue_t *queue, unsigned word, unsigned width, uint64_t value)
{
    bool is_cq = queue->kind == QUEUE_CQ;

    if (!is_cq && (word == POSTED) && queue->enabled &&
        ((width == 4) || (queue->kind == QUEUE_WQ))) {
        /* The long form has a prefetch hint above the index. */
        ring_doorbell(queue, (width == 8) ? (value & 0xfff) : value);
    } else if (width == 8) {
        queue_program(queue, word, (uint32_t)value);
        queue_program(queue, word + 1, value >> 32);
    } else if (is_cq || (word != ENABLE)) {
        queue_program(queue, word, value);
    } else if (value == 0) {
        queue_stop(queue);
    } else {
        queue_start(queue);
    }
}

static queue_t *queue_at(const context_t *context, unsigned vf, uint64_t offset)
{
    uint64_t start = offset - (offset % CHANNEL_QUEUE_STRIDE);
    unsigned i;
    qp_t *qp;

    FOR_EACH_QP(qp)
    {
        queue_t *queues[] = {&qp->wq, &qp->rq, &qp->cqs[0], &qp->cqs[1]};

        for (i = 0; (i < 4) && (qp->context == context) && (qp->vf->id == vf);
             ++i) {
            if (queues[i]->registers == (uint32_t *)(qp->vf->bar + start)) {
                return queues[i];
            }
        }
    }
    return NULL;
}

void bar_store(context_t *context, const channel_request_t *request)
{
    queue_t *queue = queue_at(context, request->vf, request->offset);

    if (!context->broken &&
        RULE(context, queue != NULL,
             "write to 0x%" PRIx64
             " of VF %u, which is no queue of this process",
             request->offset, request->vf) &&
        RULE(context,
             (request->length > 0) && (request->offset % request->length == 0),
             "a register takes only an aligned store of 32 or 64 bits")) {
        queue_store(queue, (request->offset % CHANNEL_QUEUE_STRIDE) / 4,
                    request->length, request->value);
    }
}
