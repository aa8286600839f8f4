/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * usage: rogue MISTAKE
 *
 * Sends ten datagrams with our driver, from 10.77.0.1 on eth0 to a MAC that
 * nobody has, and then makes one mistake that the model has to notice.
 */

#include <uct/usnic/vic/vic_qp.h>
#include <ucs_ext/net/frame.h>

#include <err.h>
#include <string.h>
#include <sys/socket.h>

#define RING_SIZE  32
#define PORT       7000
#define PAYLOAD    8
#define FRAME_SIZE (UCSX_FRAME_IPV4_HEADER + PAYLOAD)


static uct_usnic_vic_qp_t qp;
static ucsx_frame_header_t header;


static void start(void)
{
    ucsx_frame_end_t source = {.port = PORT}, dest = {.mac = {2}, .port = PORT};
    int fd               = socket(AF_INET, SOCK_DGRAM, 0);
    ucsx_reason_t reason = {"no VIC on eth0, or no socket"};
    uct_usnic_vic_context_t *context;
    uct_usnic_vic_info_t info;
    ucsx_sockaddr_t address;

    source.ip = ucsx_ip_make(AF_INET, (uint8_t[]){10, 77, 0, 1});
    dest.ip   = ucsx_ip_make(AF_INET, (uint8_t[]){10, 77, 0, 2});
    address   = ucsx_sockaddr_make(&source.ip, PORT, 0);
    ucsx_frame_header_init(&header, &source, &dest);
    if ((bind(fd, &address.sa, sizeof(address.in)) < 0) ||
        !uct_usnic_vic_find("eth0", &info) ||
        (uct_usnic_vic_context_get(&info, &context, &reason) != UCS_OK) ||
        (uct_usnic_vic_qp_init(&qp, context, RING_SIZE, RING_SIZE, 1518,
                               &reason) != UCS_OK) ||
        (uct_usnic_vic_qp_open(&qp, fd, &reason) != UCS_OK)) {
        errx(1, "%s", reason.text);
    }
}

/* Returns the descriptor, for the caller to spoil. */
static uct_usnic_vic_desc_t *post(void)
{
    ucsx_frame_finish(&header, uct_usnic_vic_ring_buffer(&qp.wq, qp.wq.posted),
                      PAYLOAD, UCSX_FRAME_SUMS_DEVICE);
    uct_usnic_vic_send_post(&qp.wq, FRAME_SIZE);
    return uct_usnic_vic_ring_desc(&qp.wq, qp.wq.posted - 1);
}

static void store_wq(unsigned offset, uint32_t value)
{
    uct_usnic_vic_store(qp.wq.registers, offset, value);
}

static bool spoil_send(const char *mistake)
{
    static uint8_t unregistered[FRAME_SIZE];
    uct_usnic_vic_desc_t *desc = post();

    if (strcmp(mistake, "unregistered-buffer") == 0) {
        desc->address = (uintptr_t)unregistered;
    } else if (strcmp(mistake, "past-the-registration") == 0) {
        desc->address = (uintptr_t)qp.memory + qp.memory_size - 1;
    } else if (strcmp(mistake, "half-a-frame") == 0) {
        desc->flags = 0;
    } else if (strcmp(mistake, "wrong-length") == 0) {
        ++desc->length;
    } else if (strcmp(mistake, "no-checksums") == 0) {
        desc->offload = 0;
    } else if (strcmp(mistake, "send-overrun") == 0) {
        /* These ask for no completion, so the driver never gets them back. */
        uct_usnic_vic_ring_doorbell(&qp.wq);
        while (qp.wq.posted - qp.wq.done < RING_SIZE) {
            post();
        }
    } else if (strcmp(mistake, "none") != 0) {
        return false;
    }

    uct_usnic_vic_send_kick(&qp.wq);
    return true;
}

static void spoil_queue(const char *mistake)
{
    if (strcmp(mistake, "receive-overrun") == 0) {
        ++qp.rq.posted;
        uct_usnic_vic_ring_doorbell(&qp.rq);
    } else if (strcmp(mistake, "unmasked-index") == 0) {
        store_wq(UCT_USNIC_VIC_REG_POSTED, RING_SIZE);
    } else if (strcmp(mistake, "program-while-running") == 0) {
        store_wq(UCT_USNIC_VIC_REG_SIZE, RING_SIZE);
    } else if (strcmp(mistake, "no-wait-for-stop") == 0) {
        store_wq(UCT_USNIC_VIC_REG_ENABLE, 0);
        store_wq(UCT_USNIC_VIC_REG_FETCHED, 0);
    } else if (strcmp(mistake, "read-only-register") == 0) {
        store_wq(UCT_USNIC_VIC_REG_RUNNING, 0);
    } else if (strcmp(mistake, "queue-of-another") == 0) {
        store_wq(UCT_USNIC_VIC_QUEUE_STRIDE + UCT_USNIC_VIC_REG_ENABLE, 0);
    } else if (strcmp(mistake, "destroy-while-running") == 0) {
        uct_usnic_vic_destroy(qp.context->fd, UCT_USNIC_VIC_OBJECT_QP,
                              qp.grant.handle);
    } else if (strcmp(mistake, "deregister-while-running") == 0) {
        uct_usnic_vic_destroy(qp.context->fd, UCT_USNIC_VIC_OBJECT_MR, qp.mr);
    } else {
        errx(2, "no such mistake: %s", mistake);
    }
}

int main(int argc, char **argv)
{
    unsigned i, mtu;

    if (argc != 2) {
        errx(2, "usage: rogue MISTAKE");
    }

    start();
    for (i = 0; i < 10; ++i) {
        post();
    }
    uct_usnic_vic_send_kick(&qp.wq);
    uct_usnic_vic_qp_drain(&qp);

    if (!spoil_send(argv[1])) {
        spoil_queue(argv[1]);
    }

    /* The answer comes only after the model has seen all that went before. */
    return uct_usnic_vic_query_port(qp.context->fd, &mtu);
}
