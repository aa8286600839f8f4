/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The commands of the uverbs device, with the private parts of mainline Linux.
 */

#include "model.h"

#include <rdma/ib_user_verbs.h>
#include <sys/resource.h>
#include <unistd.h>

#define FIRST_HANDLE    7
#define QP_TYPE_UD      4
#define TRANSPORT_UDP   2
#define ATTR_STATE      1
#define ACCESS_WRITE    1
#define QP_PRIVATE_SIZE 200


typedef struct {
    context_t *context;
    int fd_in, fd_out;
    /* The reply. A new object's handle comes first. */
    uint32_t out[64] __attribute__((aligned(8)));
    union {
        uint64_t response;
        struct ib_uverbs_query_port query_port;
        struct ib_uverbs_dealloc_pd dealloc_pd;
        struct ib_uverbs_reg_mr reg_mr;
        struct ib_uverbs_dereg_mr dereg_mr;
        struct ib_uverbs_create_cq create_cq;
        struct ib_uverbs_destroy_cq destroy_cq;
        struct ib_uverbs_create_qp create_qp;
        struct ib_uverbs_modify_qp modify_qp;
        struct ib_uverbs_destroy_qp destroy_qp;
        uint32_t words[CHANNEL_MAX_COMMAND / 4];
    } in;
} call_t;


typedef struct {
    int (*run)(call_t *call);
    size_t in_size; /* The least, without the header */
    size_t out_size;
} command_t;


static object_t *object_find(call_t *call, object_kind_t kind, uint32_t handle)
{
    object_t *objects = call->context->objects;

    return RULE(call->context,
                (handle < MAX_OBJECTS) && (objects[handle].kind == kind),
                "a command names the wrong handle %u", handle) ?
                   &objects[handle] :
                   NULL;
}

static int object_add(call_t *call, object_t object)
{
    unsigned handle;

    for (handle = FIRST_HANDLE; handle < MAX_OBJECTS; ++handle) {
        if (call->context->objects[handle].kind == OBJECT_NONE) {
            call->context->objects[handle] = object;
            call->out[0]                   = handle;
            return 0;
        }
    }
    return ENOMEM;
}

static bool object_uses(const object_t *user, uint32_t handle)
{
    return ((user->kind == OBJECT_MR) && (user->pd == handle)) ||
           ((user->kind == OBJECT_QP) &&
            ((user->qp->pd == handle) || (user->qp->send_cq == handle) ||
             (user->qp->recv_cq == handle)));
}

static int object_remove(call_t *call, object_kind_t kind, uint32_t handle)
{
    object_t *object = object_find(call, kind, handle);
    unsigned i;

    if (object == NULL) {
        return EINVAL;
    }

    for (i = 0; i < MAX_OBJECTS; ++i) {
        if (object_uses(&call->context->objects[i], handle)) {
            return EBUSY;
        }
    }
    object->kind = OBJECT_NONE;
    return 0;
}

static int get_context(call_t *call)
{
    int ends[2];

    if (call->context->event_fd >= 0) {
        return EINVAL;
    }

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    call->context->event_fd = ends[0];
    call->fd_out            = ends[1];
    call->out[1]            = 1; /* Completion vectors */
    return 0;
}

static int query_device(call_t *call)
{
    struct ib_uverbs_query_device_resp *device = (void *)call->out;

    device->vendor_id      = 0x1137;
    device->vendor_part_id = 0xcf;
    device->hw_ver         = 0x14d;
    device->max_qp         = model.options.num_vfs * QPS_PER_VF;
    device->max_cq         = 2 * device->max_qp;
    device->phys_port_cnt  = 1;
    return 0;
}

static int query_port(call_t *call)
{
    struct ib_uverbs_query_port_resp *port = (void *)call->out;

    port->state        = !model.link.up ? 1 : (model.link.ip == 0) ? 2 : 4;
    port->max_msg_sz   = model.link.mtu;
    port->active_width = 1; /* One lane of 10 Gb/s */
    port->active_speed = 8;
    return (call->in.query_port.port_num == 1) ? 0 : EINVAL;
}

static int alloc_pd(call_t *call)
{
    return object_add(call, (object_t){.kind = OBJECT_PD});
}

static int dealloc_pd(call_t *call)
{
    return object_remove(call, OBJECT_PD, call->in.dealloc_pd.pd_handle);
}

static bool memlock_allows(const context_t *context, uint64_t bytes)
{
    const object_t *mr;
    struct rlimit limit;

    for (mr = context->objects; mr < context->objects + MAX_OBJECTS; ++mr) {
        bytes += (mr->kind == OBJECT_MR) ? (mr->end - mr->start) : 0;
    }
    return !model.options.memlock ||
           ((prlimit(context->pid, RLIMIT_MEMLOCK, NULL, &limit) == 0) &&
            (bytes <= limit.rlim_cur));
}

static int reg_mr(call_t *call)
{
    const struct ib_uverbs_reg_mr *in = &call->in.reg_mr;
    uint64_t mask                     = getpagesize() - 1;
    object_t mr                       = {.kind  = OBJECT_MR,
                                         .pd    = in->pd_handle,
                                         .start = in->start & ~mask,
                                         .end   = (in->start + in->length + mask) & ~mask};

    if ((object_find(call, OBJECT_PD, in->pd_handle) == NULL) ||
        !RULE(call->context,
              (in->hca_va == in->start) && (in->length > 0) &&
                      (in->access_flags == ACCESS_WRITE),
              "REG_MR has a bad address, length or access")) {
        return EINVAL;
    } else if (!memlock_allows(call->context, mr.end - mr.start)) {
        return ENOMEM;
    } else if (!user_is_mapped(call->context, mr.start) ||
               !user_is_mapped(call->context, mr.end - 1)) {
        return EFAULT;
    }
    return object_add(call, mr);
}

static void check_rings_remain(const queue_t *queue)
{
    if (queue_is_running(queue)) {
        dma_check(queue->qp, "ring of a running queue", queue->base,
                  queue->size * ENTRY_SIZE);
        dma_check(queue->qp, "CQ of a running queue", queue->cq->base,
                  queue->cq->size * ENTRY_SIZE);
    }
}

static int dereg_mr(call_t *call)
{
    int error = object_remove(call, OBJECT_MR, call->in.dereg_mr.mr_handle);
    qp_t *qp;

    FOR_EACH_QP(qp)
    {
        check_rings_remain(&qp->wq);
        check_rings_remain(&qp->rq);
    }
    return error;
}

static int create_cq(call_t *call)
{
    if ((call->in.create_cq.comp_channel != -1) ||
        (call->in.create_cq.comp_vector != 0)) {
        return EINVAL;
    }
    return object_add(call, (object_t){.kind = OBJECT_CQ});
}

static int destroy_cq(call_t *call)
{
    return object_remove(call, OBJECT_CQ, call->in.destroy_cq.cq_handle);
}

static void describe_qp(const qp_t *qp, uint32_t *words)
{
    words[0]  = qp->vf->id;
    words[1]  = ntohs(qp->address.sin_port);
    words[2]  = 0xc0000000u + (qp->vf->id * BAR_SIZE);
    words[4]  = BAR_SIZE;
    words[5]  = 1;
    words[6]  = 1;
    words[7]  = (qp->wq.cq == qp->rq.cq) ? 1 : 2;
    words[8]  = has_fault("queue-number") ? 4000 : qp->wq.index;
    words[16] = qp->rq.index;
    words[24] = qp->cqs[0].index;
    words[25] = qp->cqs[1].index;
    words[40] = TRANSPORT_UDP;
}

static int create_qp(call_t *call)
{
    const struct ib_uverbs_create_qp *in = &call->in.create_qp;
    qp_t *qp;
    int error;

    if ((object_find(call, OBJECT_PD, in->pd_handle) == NULL) ||
        (object_find(call, OBJECT_CQ, in->send_cq_handle) == NULL) ||
        (object_find(call, OBJECT_CQ, in->recv_cq_handle) == NULL) ||
        (in->qp_type != QP_TYPE_UD) ||
        (call->in.words[sizeof(*in) / 4] != TRANSPORT_UDP)) {
        return EINVAL;
    }

    error = qp_create(call->context, in->pd_handle, call->fd_in,
                      in->send_cq_handle == in->recv_cq_handle, &qp);
    if (error != 0) {
        return error;
    }

    qp->user_handle = in->user_handle;
    qp->send_cq     = in->send_cq_handle;
    qp->recv_cq     = in->recv_cq_handle;
    call->out[1]    = ntohs(qp->address.sin_port);
    describe_qp(qp, &call->out[sizeof(struct ib_uverbs_create_qp_resp) / 4]);
    error = object_add(call, (object_t){.kind = OBJECT_QP, .qp = qp});
    if (error != 0) {
        qp_destroy(qp);
    }
    return error;
}

static int modify_qp(call_t *call)
{
    const struct ib_uverbs_modify_qp *in = &call->in.modify_qp;
    object_t *object = object_find(call, OBJECT_QP, in->qp_handle);
    qp_t *qp         = (object == NULL) ? NULL : object->qp;

    if ((qp == NULL) || (qp->state == QP_ERROR) ||
        !RULE(call->context,
              (in->attr_mask == ATTR_STATE) &&
                      (in->qp_state == qp->state + 1) &&
                      (in->qp_state <= QP_RTS),
              "wrong sequence: QP state %u after %u", in->qp_state,
              qp->state) ||
        !RULE(call->context,
              (qp->wq.stops > 0) && (qp->rq.stops > 1) &&
                      !queue_is_running(&qp->wq) && !queue_is_running(&qp->rq),
              "wrong sequence: MODIFY_QP before the queues are stopped")) {
        return EINVAL;
    }

    qp->state = in->qp_state;
    return 0;
}

static int destroy_qp(call_t *call)
{
    object_t *object = object_find(call, OBJECT_QP,
                                   call->in.destroy_qp.qp_handle);

    if (object == NULL) {
        return EINVAL;
    }

    if (!has_fault("stuck") && (queue_is_running(&object->qp->wq) ||
                                queue_is_running(&object->qp->rq))) {
        violation(call->context,
                  "wrong sequence: DESTROY_QP while a queue runs");
    }
    qp_destroy(object->qp);
    object->kind = OBJECT_NONE;
    return 0;
}

#define IN(_name)  sizeof(struct ib_uverbs_##_name)
#define OUT(_name) sizeof(struct ib_uverbs_##_name##_resp)
#define COMMAND(_number, _name, _out_size) \
    [IB_USER_VERBS_CMD_##_number] = {_name, IN(_name), _out_size}

static const command_t commands[] = {
        COMMAND(GET_CONTEXT, get_context, OUT(get_context)),
        COMMAND(QUERY_DEVICE, query_device, OUT(query_device)),
        COMMAND(QUERY_PORT, query_port, OUT(query_port)),
        COMMAND(ALLOC_PD, alloc_pd, OUT(alloc_pd)),
        COMMAND(DEALLOC_PD, dealloc_pd, 0),
        COMMAND(REG_MR, reg_mr, OUT(reg_mr)),
        COMMAND(DEREG_MR, dereg_mr, 0),
        COMMAND(CREATE_CQ, create_cq, OUT(create_cq)),
        COMMAND(DESTROY_CQ, destroy_cq, OUT(destroy_cq)),
        COMMAND(MODIFY_QP, modify_qp, 0),
        COMMAND(DESTROY_QP, destroy_qp, OUT(destroy_qp)),
        [IB_USER_VERBS_CMD_CREATE_QP] = {create_qp, IN(create_qp) + 8,
                                         OUT(create_qp) + QP_PRIVATE_SIZE}};

int verbs_command(context_t *context, const uint8_t *data, size_t length,
                  int *fd_p)
{
    call_t call = {.context = context, .fd_in = *fd_p, .fd_out = -1};
    struct ib_uverbs_cmd_hdr header;
    const command_t *command;
    int error;

    *fd_p = -1;
    memcpy(&header, data, sizeof(header));
    if ((length < sizeof(header)) || (header.in_words * 4u != length)) {
        return EINVAL;
    } else if ((header.command >= sizeof(commands) / sizeof(*commands)) ||
               (commands[header.command].run == NULL)) {
        return EOPNOTSUPP;
    }

    command = &commands[header.command];
    if ((length - sizeof(header) < command->in_size) ||
        (header.out_words * 4u < command->out_size)) {
        return ENOSPC;
    } else if ((context->event_fd < 0) && (command->run != get_context)) {
        return EINVAL;
    }

    memcpy(&call.in, data + sizeof(header), length - sizeof(header));
    error = command->run(&call);
    if ((error == 0) && (command->out_size > 0) &&
        !user_write(context, call.in.response, call.out, command->out_size)) {
        error = EFAULT;
    }
    *fd_p = call.fd_out;
    return error;
}

int verbs_map(context_t *context, uint64_t offset, size_t length, int *fd_p)
{
    qp_t *qp;

    FOR_EACH_QP(qp)
    {
        if ((qp->context == context) && (length == BAR_SIZE) &&
            (offset == (uint64_t)qp->vf->id * getpagesize())) {
            *fd_p = dup(qp->vf->bar_fd);
            return 0;
        }
    }
    return EINVAL;
}

void verbs_close(context_t *context)
{
    const object_t *object;

    for (object = context->objects; object < context->objects + MAX_OBJECTS;
         ++object) {
        model.counters.leaked += object->kind != OBJECT_NONE;
        if (object->kind == OBJECT_QP) {
            qp_destroy(object->qp);
        }
    }

    close(context->event_fd);
    close(context->channel);
    context->channel = -1;
}
