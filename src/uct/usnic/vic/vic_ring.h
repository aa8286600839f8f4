/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_VIC_RING_H_
#define UCT_USNIC_VIC_RING_H_

/*
 * A send or a receive queue with its own completion queue. Each descriptor has
 * a buffer for good, so the card never touches the application's memory.
 */

#include "vic_hw.h"

#include <ucs/arch/cpu.h>
#include <ucs/sys/compiler_def.h>

#include <endian.h>
#include <stdbool.h>


/* The sizes are powers of two, and the counts run freely. */
typedef struct {
    volatile uint32_t *registers;
    uct_usnic_vic_desc_t *descs;
    uct_usnic_vic_cqe_t *cqes;
    uint8_t *buffers;
    unsigned stride;
    unsigned size;
    unsigned cq_size;
    unsigned number; /* In the VF, as completions name it */
    unsigned posted;
    unsigned done;
    unsigned cq_read;
    bool faulty; /* The card has completed something that it was not given */
} uct_usnic_vic_ring_t;


static inline void uct_usnic_vic_store(volatile uint32_t *registers,
                                       unsigned offset, uint32_t value)
{
    registers[offset / sizeof(*registers)] = htole32(value);
}

static inline uint32_t
uct_usnic_vic_load(const volatile uint32_t *registers, unsigned offset)
{
    return le32toh(registers[offset / sizeof(*registers)]);
}

static inline uint8_t *
uct_usnic_vic_ring_buffer(const uct_usnic_vic_ring_t *ring, unsigned count)
{
    return ring->buffers + ((size_t)(count & (ring->size - 1)) * ring->stride);
}

static inline uct_usnic_vic_desc_t *
uct_usnic_vic_ring_desc(const uct_usnic_vic_ring_t *ring, unsigned count)
{
    return &ring->descs[count & (ring->size - 1)];
}

/* One slot stays empty, or the card would take a full ring for an empty one. */
static inline unsigned uct_usnic_vic_ring_room(const uct_usnic_vic_ring_t *ring)
{
    return ring->size - 1 - (ring->posted - ring->done);
}

static inline void uct_usnic_vic_ring_doorbell(uct_usnic_vic_ring_t *ring)
{
    ucs_memory_bus_store_fence();
    uct_usnic_vic_store(ring->registers, UCT_USNIC_VIC_REG_POSTED,
                        ring->posted & (ring->size - 1));
}

/* The next completion, or NULL. Its colour tells this lap's from the last's. */
static inline const uct_usnic_vic_cqe_t *
uct_usnic_vic_ring_peek(const uct_usnic_vic_ring_t *ring)
{
    const uct_usnic_vic_cqe_t *cqe =
            &ring->cqes[ring->cq_read & (ring->cq_size - 1)];
    uint8_t type = __atomic_load_n(&cqe->type, __ATOMIC_ACQUIRE);

    return (!(type & UCT_USNIC_VIC_CQE_COLOR) ==
            !(ring->cq_read & ring->cq_size)) ?
                   NULL :
                   cqe;
}

/* Takes the next completion, if it is of @a type and covers at most @a limit
 * descriptors, and counts those as done. */
static inline const uct_usnic_vic_cqe_t *
uct_usnic_vic_ring_poll(uct_usnic_vic_ring_t *ring, uint8_t type,
                        unsigned limit)
{
    const uct_usnic_vic_cqe_t *cqe = uct_usnic_vic_ring_peek(ring);
    unsigned index, covered;

    if (cqe == NULL) {
        return NULL;
    }

    index   = le16toh(cqe->index) & UCT_USNIC_VIC_CQE_INDEX;
    covered = ((index - ring->done) & (ring->size - 1)) + 1;
    if (ucs_unlikely(((cqe->type & ~UCT_USNIC_VIC_CQE_COLOR) != type) ||
                     ((le16toh(cqe->queue) & UCT_USNIC_VIC_CQE_QUEUE) !=
                      ring->number) ||
                     (index >= ring->size) || (covered > limit))) {
        ring->faulty = true;
        return NULL;
    }

    ring->done += covered;
    ++ring->cq_read;
    return cqe;
}

static inline void uct_usnic_vic_send_reap(uct_usnic_vic_ring_t *wq)
{
    while (uct_usnic_vic_ring_poll(wq, UCT_USNIC_VIC_CQE_SEND,
                                   wq->posted - wq->done) != NULL) {
    }
}

/* The buffer for the next frame, or NULL if the ring is full */
static inline void *uct_usnic_vic_send_reserve(uct_usnic_vic_ring_t *wq)
{
    if (ucs_unlikely(uct_usnic_vic_ring_room(wq) == 0)) {
        uct_usnic_vic_send_reap(wq);
        if (uct_usnic_vic_ring_room(wq) == 0) {
            return NULL;
        }
    }
    return uct_usnic_vic_ring_buffer(wq, wq->posted);
}

static inline void
uct_usnic_vic_send_post(uct_usnic_vic_ring_t *wq, unsigned length)
{
    uct_usnic_vic_desc_t *desc = uct_usnic_vic_ring_desc(wq, wq->posted++);

    desc->length  = htole16(length);
    desc->offload = htole16(UCT_USNIC_VIC_SEND_CHECKSUMS);
    desc->flags   = htole16(UCT_USNIC_VIC_SEND_LAST);
}

/* After one or more posts: one doorbell and one completion for them all */
static inline void uct_usnic_vic_send_kick(uct_usnic_vic_ring_t *wq)
{
    uct_usnic_vic_ring_desc(wq, wq->posted - 1)->flags |= htole16(
            UCT_USNIC_VIC_SEND_COMPLETE);
    uct_usnic_vic_ring_doorbell(wq);
}

/* Gives back every buffer that has been read. The descriptors never change. */
static inline void uct_usnic_vic_recv_refill(uct_usnic_vic_ring_t *rq)
{
    /* The doorbell's fence orders only stores, and the card must not overwrite
     * a buffer that is still being read. */
    ucs_memory_bus_load_fence();
    rq->posted += uct_usnic_vic_ring_room(rq);
    uct_usnic_vic_ring_doorbell(rq);
}

#endif
