/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The driver's memory, as the kernel sees it and through the IOMMU. */

#include "model.h"

#include <inttypes.h>
#include <sys/uio.h>


static bool
user_read(const context_t *context, uint64_t address, void *data, size_t length)
{
    struct iovec local = {data, length}, remote = {(void *)address, length};

    return process_vm_readv(context->pid, &local, 1, &remote, 1, 0) ==
           (ssize_t)length;
}

bool user_write(const context_t *context, uint64_t address, const void *data,
                size_t length)
{
    struct iovec local  = {(void *)data, length},
                 remote = {(void *)address, length};

    return process_vm_writev(context->pid, &local, 1, &remote, 1, 0) ==
           (ssize_t)length;
}

bool user_is_mapped(const context_t *context, uint64_t address)
{
    char byte;

    return user_read(context, address, &byte, 1);
}

/* Where the registration that holds @a address ends; 0 if there is none */
static uint64_t dma_mapping_end(const qp_t *qp, uint64_t address)
{
    const object_t *objects = qp->context->objects;
    const object_t *mr;

    for (mr = objects; mr < objects + MAX_OBJECTS; ++mr) {
        if ((mr->kind == OBJECT_MR) && (mr->pd == qp->pd) &&
            (address >= mr->start) && (address < mr->end)) {
            return mr->end;
        }
    }
    return 0;
}

bool dma_check(const qp_t *qp, const char *what, uint64_t address,
               size_t length)
{
    uint64_t reached = address;

    do {
        reached = dma_mapping_end(qp, reached);
    } while ((reached != 0) && (reached < address + length));

    return RULE(qp->context, reached != 0,
                "DMA outside registered memory: %s, %zu bytes at 0x%" PRIx64,
                what, length, address);
}

/* A process that has just ended breaks no rule. */
static bool dma_done(const qp_t *qp, const char *what, bool worked)
{
    return worked || ((errno != ESRCH) &&
                      RULE(qp->context, false,
                           "cannot reach the registered %s: %m", what));
}

bool dma_read(const qp_t *qp, const char *what, uint64_t address, void *data,
              size_t length)
{
    return dma_check(qp, what, address, length) &&
           dma_done(qp, what, user_read(qp->context, address, data, length));
}

bool dma_write(const qp_t *qp, const char *what, uint64_t address,
               const void *data, size_t length)
{
    return dma_check(qp, what, address, length) &&
           dma_done(qp, what, user_write(qp->context, address, data, length));
}
