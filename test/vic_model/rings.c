/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Descriptors and completions. The host is little endian, like the card. */

#include "model.h"

#include <inttypes.h>

#define LENGTH_MASK    0x3fff
#define SEND_CHECKSUMS (7 << 2)  /* At byte 10 */
#define SEND_LAST      (1 << 12) /* At byte 12 */
#define SEND_COMPLETE  (1 << 13)
#define RECV_CONTINUES (1 << 14) /* At byte 8 */
#define DONE_END       (1 << 14) /* At byte 0 */
#define DONE_START     (1 << 15)
#define DONE_TRUNCATED (1 << 14) /* At byte 8 */
#define DONE_TYPE_SEND 0
#define DONE_TYPE_RECV 7
#define FAULTY_ENTRY   20 /* Where a broken card goes wrong */


static uint16_t entry_u16(const entry_t *entry, unsigned offset)
{
    return entry->bytes[offset] | (entry->bytes[offset + 1] << 8);
}

static void entry_set_u16(entry_t *entry, unsigned offset, uint16_t value)
{
    memcpy(entry->bytes + offset, &value, sizeof(value));
}

static uint64_t entry_address(const entry_t *entry)
{
    uint64_t address;

    memcpy(&address, entry->bytes, sizeof(address));
    return address;
}

static size_t entry_length(const entry_t *entry)
{
    return entry_u16(entry, 8) & LENGTH_MASK;
}

static entry_t *ring_seen(queue_t *queue, uint64_t count)
{
    return &queue->seen[count % queue->size];
}

static bool ring_read(const queue_t *queue, uint64_t count, entry_t *entry)
{
    return dma_read(queue->qp, queue_name(queue),
                    queue->base + ((count % queue->size) * ENTRY_SIZE), entry,
                    ENTRY_SIZE);
}

static bool ring_is_served(const queue_t *queue)
{
    return queue_is_running(queue) && !queue->qp->context->broken;
}

static bool ring_accept(queue_t *queue)
{
    context_t *context = queue->qp->context;
    entry_t *entry     = ring_seen(queue, queue->posted);

    if (!ring_read(queue, queue->posted++, entry)) {
        return false;
    } else if (queue->kind == QUEUE_RQ) {
        return RULE(context, entry_u16(entry, 8) < 2 * RECV_CONTINUES,
                    "a receive descriptor has an unknown type") &&
               dma_check(queue->qp, "receive buffer", entry_address(entry),
                         entry_length(entry));
    }

    return RULE(context,
                (entry_u16(entry, 8) <= LENGTH_MASK) &&
                        (entry_u16(entry, 10) == SEND_CHECKSUMS) &&
                        !(entry_u16(entry, 12) & ~(SEND_LAST | SEND_COMPLETE)),
                "a send descriptor asks for an offload that is not modelled");
}

static uint64_t ring_outstanding(const queue_t *queue)
{
    return queue->posted - queue->reported;
}

/* A descriptor is the card's until a completion has covered it. */
void ring_doorbell(queue_t *queue, uint64_t value)
{
    qp_t *qp         = queue->qp;
    const char *name = queue_name(queue);
    unsigned added   = (value + queue->size - (queue->posted % queue->size)) %
                     queue->size;
    uint64_t due;

    if (!RULE(qp->context, value < queue->size,
              "ring overrun: index %" PRIu64 " in a %s of %u", value, name,
              queue->size) ||
        !RULE(qp->context,
              (added > 0) && (ring_outstanding(queue) + added < queue->size),
              "ring overrun: %u posted to a %s of %u that holds %" PRIu64,
              added ? added : queue->size, name, queue->size,
              ring_outstanding(queue))) {
        return;
    }

    while (added-- > 0) {
        if (!ring_accept(queue)) {
            return;
        }
    }

    /* Nothing holds the card back when a CQ is full. */
    due = (qp->wq.cq == qp->rq.cq) ?
                  (ring_outstanding(&qp->wq) + ring_outstanding(&qp->rq)) :
                  ring_outstanding(queue);
    if (RULE(qp->context, due <= queue->cq->size,
             "ring overrun: %" PRIu64 " completions are due in a CQ of %u", due,
             queue->cq->size) &&
        (queue->kind == QUEUE_WQ)) {
        ++model.counters.tx_doorbells;
        model.counters.tx_full += ring_outstanding(queue) + 1 == queue->size;
    }
}

/* Takes the next descriptor, or gives NULL if that broke a rule. */
static const entry_t *ring_fetch(queue_t *queue)
{
    const entry_t *seen = ring_seen(queue, queue->fetched);
    entry_t entry;

    if (!ring_read(queue, queue->fetched, &entry) ||
        !RULE(queue->qp->context, !memcmp(&entry, seen, sizeof(entry)),
              "a %s descriptor changed after it was posted",
              queue_name(queue))) {
        return NULL;
    }

    if (++queue->fetched % queue->size == 0) {
        ++*((queue->kind == QUEUE_WQ) ? &model.counters.wq_wraps :
                                        &model.counters.rq_wraps);
    }
    return seen;
}

/* For the descriptor fetched last. The byte with the colour goes last. */
static void ring_complete(queue_t *queue, entry_t *done, uint8_t type)
{
    queue_t *cq      = queue->cq;
    uint64_t address = cq->base + ((cq->fetched % cq->size) * ENTRY_SIZE);
    uint8_t last     = type | (((cq->fetched / cq->size) % 2) ? 0 : 0x80);
    unsigned index   = (queue->fetched - 1) % queue->size;

    if (has_fault("completion") && (queue->fetched == FAULTY_ENTRY)) {
        index = 0xfff;
    }

    entry_set_u16(done, 0, entry_u16(done, 0) | index);
    entry_set_u16(done, 2, queue->index);
    queue->reported = queue->fetched;
    if (dma_write(queue->qp, "CQ", address, done, ENTRY_SIZE - 1)) {
        dma_write(queue->qp, "CQ", address + ENTRY_SIZE - 1, &last, 1);
    }
    model.counters.cq_wraps += ++cq->fetched % cq->size == 0;
}

static bool ring_transmit_one(qp_t *qp)
{
    static uint8_t frame[MAX_FRAME];
    const entry_t *entry;
    size_t length = 0;

    do {
        if (!RULE(qp->context, qp->wq.fetched < qp->wq.posted,
                  "the doorbell came before the end of a frame") ||
            ((entry = ring_fetch(&qp->wq)) == NULL) ||
            !RULE(qp->context, length + entry_length(entry) <= MAX_FRAME,
                  "a frame is longer than any MTU") ||
            ((entry_length(entry) > 0) &&
             !dma_read(qp, "send buffer", entry_address(entry), frame + length,
                       entry_length(entry)))) {
            return false;
        }
        length += entry_length(entry);
    } while (!(entry_u16(entry, 12) & SEND_LAST));

    wire_send(qp, frame, length);
    if (entry_u16(entry, 12) & SEND_COMPLETE) {
        ring_complete(&qp->wq, &(entry_t){{0}}, DONE_TYPE_SEND);
        ++model.counters.tx_completions;
    }
    return true;
}

void ring_transmit_all(void)
{
    uint64_t limit = has_fault("stall") ? FAULTY_ENTRY : UINT64_MAX;
    qp_t *qp;

    FOR_EACH_QP(qp)
    {
        while (ring_is_served(&qp->wq) && (qp->wq.fetched < qp->wq.posted) &&
               (qp->wq.fetched < limit) && ring_transmit_one(qp)) {
        }
    }
}

static bool ring_continues(queue_t *rq)
{
    return (rq->fetched < rq->posted) &&
           (entry_u16(ring_seen(rq, rq->fetched), 8) & RECV_CONTINUES);
}

/* Each buffer that the frame fills gets a completion. */
void ring_receive(qp_t *qp, const uint8_t *frame, size_t length, uint8_t flags)
{
    queue_t *rq   = &qp->rq;
    size_t offset = 0, piece;
    const entry_t *entry;
    bool end, truncated;
    entry_t done;

    /* The spare buffers of the last frame are passed over. */
    while (ring_is_served(rq) && ring_continues(rq) &&
           (ring_fetch(rq) != NULL)) {
    }

    if (!ring_is_served(rq) || (rq->fetched == rq->posted)) {
        ++model.counters.rx_no_buffer;
        return;
    }

    do {
        if ((entry = ring_fetch(rq)) == NULL) {
            return;
        }

        piece = (length - offset < entry_length(entry)) ? (length - offset) :
                                                          entry_length(entry);
        if ((piece > 0) &&
            !dma_write(qp, "receive buffer", entry_address(entry),
                       frame + offset, piece)) {
            return;
        }

        end       = (offset + piece == length) || !ring_continues(rq);
        truncated = end && (offset + piece < length);
        done      = (entry_t){.bytes[14] = truncated ? (flags & 0x7f) : flags};
        entry_set_u16(&done, 0,
                      (offset ? 0 : DONE_START) | (end ? DONE_END : 0));
        entry_set_u16(&done, 8, truncated ? DONE_TRUNCATED : piece);
        ring_complete(rq, &done, DONE_TYPE_RECV);
        offset += piece;
    } while (!end);

    model.counters.rx_truncated += truncated;
    model.counters.rx_frames += !truncated;
    model.counters.rx_bytes += offset;
}
