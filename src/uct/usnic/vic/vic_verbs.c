/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "vic_verbs.h"

#include <ucs/debug/log.h>

#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>
#include <unistd.h>

/* Values of the verbs ABI that the kernel's header leaves out */
#define UCT_USNIC_VIC_PORT_ACTIVE   4
#define UCT_USNIC_VIC_ACCESS_WRITE  1
#define UCT_USNIC_VIC_QP_TYPE_UD    4
#define UCT_USNIC_VIC_QP_ATTR_STATE 1
#define UCT_USNIC_VIC_QP_STATE_INIT 1
#define UCT_USNIC_VIC_QP_STATE_RTS  3
#define UCT_USNIC_VIC_TRANSPORT_UDP 2

#define UCT_USNIC_VIC_MAX_REQUEST 128

#define UCT_USNIC_VIC_COMMAND(_fd, _name, _request, _reply)            \
    uct_usnic_vic_command(_fd, IB_USER_VERBS_CMD_##_name, &(_request), \
                          sizeof(_request), &(_reply), sizeof(_reply))

#define UCT_USNIC_VIC_ORDER(_fd, _name, _request)                      \
    uct_usnic_vic_command(_fd, IB_USER_VERBS_CMD_##_name, &(_request), \
                          sizeof(_request), NULL, 0)


/* What usnic_verbs adds to the reply of CREATE_QP */
typedef struct {
    uint32_t vf;
    uint32_t group;
    uint64_t bar_bus_address;
    uint32_t bar_size;
    uint32_t num_wqs, num_rqs, num_cqs;
    uint32_t wqs[8], rqs[8], cqs[16];
    uint32_t transport;
    uint32_t reserved[9];
} uct_usnic_vic_qp_reply_t;


/* A request that has a reply starts with its address, which is filled in here.
 */
static int uct_usnic_vic_command(int fd, uint32_t command, const void *request,
                                 size_t request_size, void *reply,
                                 size_t reply_size)
{
    size_t size            = sizeof(struct ib_uverbs_cmd_hdr) + request_size;
    uint64_t reply_address = (uintptr_t)reply;
    struct {
        struct ib_uverbs_cmd_hdr header;
        uint8_t body[UCT_USNIC_VIC_MAX_REQUEST];
    } message = {.header = {command, size / 4, reply_size / 4}};

    memcpy(message.body, request, request_size);
    if (reply != NULL) {
        memset(reply, 0, reply_size);
        memcpy(message.body, &reply_address, sizeof(reply_address));
    }
    return (write(fd, &message, size) < 0) ? errno : 0;
}

int uct_usnic_vic_get_context(int fd, int *event_fd_p)
{
    struct ib_uverbs_get_context request = {0};
    struct ib_uverbs_get_context_resp reply;
    int error = UCT_USNIC_VIC_COMMAND(fd, GET_CONTEXT, request, reply);

    *event_fd_p = (error == 0) ? (int)reply.async_fd : -1;
    return error;
}

int uct_usnic_vic_query_port(int fd, unsigned *mtu_p)
{
    struct ib_uverbs_query_port request = {.port_num = 1};
    struct ib_uverbs_query_port_resp reply;
    int error = UCT_USNIC_VIC_COMMAND(fd, QUERY_PORT, request, reply);

    *mtu_p = reply.max_msg_sz;
    return ((error == 0) && (reply.state != UCT_USNIC_VIC_PORT_ACTIVE)) ?
                   ENETDOWN :
                   error;
}

int uct_usnic_vic_alloc_pd(int fd, uint32_t *pd_p)
{
    struct ib_uverbs_alloc_pd request = {0};
    struct ib_uverbs_alloc_pd_resp reply;
    int error = UCT_USNIC_VIC_COMMAND(fd, ALLOC_PD, request, reply);

    *pd_p = reply.pd_handle;
    return error;
}

int uct_usnic_vic_reg_mr(int fd, uint32_t pd, void *address, size_t length,
                         uint32_t *mr_p)
{
    struct ib_uverbs_reg_mr request = {
            .start        = (uintptr_t)address,
            .length       = length,
            .hca_va       = (uintptr_t)address,
            .pd_handle    = pd,
            .access_flags = UCT_USNIC_VIC_ACCESS_WRITE};
    struct ib_uverbs_reg_mr_resp reply;
    int error = UCT_USNIC_VIC_COMMAND(fd, REG_MR, request, reply);

    *mr_p = reply.mr_handle;
    return error;
}

int uct_usnic_vic_create_cq(int fd, unsigned size, uint32_t *cq_p)
{
    struct ib_uverbs_create_cq request = {.cqe = size, .comp_channel = -1};
    struct ib_uverbs_create_cq_resp reply;
    int error = UCT_USNIC_VIC_COMMAND(fd, CREATE_CQ, request, reply);

    *cq_p = reply.cq_handle;
    return error;
}

int uct_usnic_vic_create_qp(int fd, uint32_t pd, uint32_t send_cq,
                            uint32_t recv_cq, int socket_fd,
                            uct_usnic_vic_grant_t *grant)
{
    /* The kernel does not look at the sizes of the queues: they are ours. */
    struct ib_uverbs_create_qp common = {.pd_handle      = pd,
                                         .send_cq_handle = send_cq,
                                         .recv_cq_handle = recv_cq,
                                         .max_send_sge   = 1,
                                         .max_recv_sge   = 1,
                                         .qp_type = UCT_USNIC_VIC_QP_TYPE_UD};
    /* Cisco's own module reads a version after the socket; 0 is mainline's. */
    struct {
        uint8_t common[sizeof(common)];
        uint32_t transport, socket_fd, version, padding;
    } request = {.transport = UCT_USNIC_VIC_TRANSPORT_UDP,
                 .socket_fd = socket_fd};
    struct {
        uint32_t common[sizeof(struct ib_uverbs_create_qp_resp) / 4];
        uct_usnic_vic_qp_reply_t usnic;
    } reply;
    int error;

    UCS_STATIC_ASSERT(sizeof(reply) == 232);
    memcpy(request.common, &common, sizeof(common));
    error  = UCT_USNIC_VIC_COMMAND(fd, CREATE_QP, request, reply);
    *grant = (uct_usnic_vic_grant_t){.handle   = reply.common[0],
                                     .vf       = reply.usnic.vf,
                                     .bar_size = reply.usnic.bar_size,
                                     .wq       = reply.usnic.wqs[0],
                                     .rq       = reply.usnic.rqs[0],
                                     .recv_cq  = reply.usnic.cqs[0],
                                     .send_cq  = reply.usnic.cqs[1]};
    return error;
}

int uct_usnic_vic_ready_qp(int fd, uint32_t qp)
{
    struct ib_uverbs_modify_qp request = {
            .qp_handle = qp, .attr_mask = UCT_USNIC_VIC_QP_ATTR_STATE};
    int error = 0;

    UCS_STATIC_ASSERT(sizeof(request) <= UCT_USNIC_VIC_MAX_REQUEST);
    for (request.qp_state = UCT_USNIC_VIC_QP_STATE_INIT;
         (request.qp_state <= UCT_USNIC_VIC_QP_STATE_RTS) && (error == 0);
         ++request.qp_state) {
        error = UCT_USNIC_VIC_ORDER(fd, MODIFY_QP, request);
    }
    return error;
}

void uct_usnic_vic_destroy(int fd, uct_usnic_vic_object_t kind, uint32_t handle)
{
    struct ib_uverbs_destroy_cq cq = {.cq_handle = handle};
    struct ib_uverbs_destroy_qp qp = {.qp_handle = handle};
    struct ib_uverbs_destroy_cq_resp cq_reply;
    struct ib_uverbs_destroy_qp_resp qp_reply;
    int error;

    switch (kind) {
    case UCT_USNIC_VIC_OBJECT_PD:
        error = UCT_USNIC_VIC_ORDER(fd, DEALLOC_PD, handle);
        break;
    case UCT_USNIC_VIC_OBJECT_MR:
        error = UCT_USNIC_VIC_ORDER(fd, DEREG_MR, handle);
        break;
    case UCT_USNIC_VIC_OBJECT_CQ:
        error = UCT_USNIC_VIC_COMMAND(fd, DESTROY_CQ, cq, cq_reply);
        break;
    default:
        error = UCT_USNIC_VIC_COMMAND(fd, DESTROY_QP, qp, qp_reply);
        break;
    }

    /* The kernel frees whatever is left when the device is closed. */
    if (error != 0) {
        ucs_debug("failed to destroy usnic object %u of kind %d: %s", handle,
                  kind, strerror(error));
    }
}
