/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: flows PORT MILLISECONDS COUNT TRANSPORT[,TRANSPORT] [SERVER]
 *
 * The server runs COUNT senders of each transport, each on an iface of its own,
 * flat out towards the client's one iface of that transport. They share a
 * process, so that the network decides their shares and not the scheduler.
 * The client prints the payload's Mb/s by transport, Jain's fairness over all
 * flows, and the bytes it got in all.
 */

#include "node.h"

#define MESSAGE_SIZE   8192
#define MAX_TRANSPORTS 2
#define MAX_FLOWS      256
#define WARM_UP_US     200000

typedef struct {
    uint64_t flow;
    uint64_t serial;
} header_t;

typedef struct {
    uct_worker_h worker;
    int control;
    size_t count; /* Of each transport */
    size_t transports;
    const char *names[MAX_TRANSPORTS];
    uint64_t messages[MAX_FLOWS]; /* Sent or received, by flow */
} flows_t;


static size_t pack(void *destination, void *header)
{
    static const char payload[MESSAGE_SIZE];

    memcpy(destination, payload, MESSAGE_SIZE);
    memcpy(destination, header, sizeof(header_t));
    return MESSAGE_SIZE;
}

static ucs_status_t
on_message(void *arg, void *data, size_t length, unsigned flags)
{
    flows_t *flows = arg;
    header_t header;

    memcpy(&header, data, sizeof(header));
    if ((length != MESSAGE_SIZE) || (header.flow >= MAX_FLOWS) ||
        (header.serial != flows->messages[header.flow]++)) {
        errx(1, "a message is damaged or out of order");
    }

    return UCS_OK;
}

static void try_send(flows_t *flows, size_t flow, uct_ep_h ep)
{
    header_t header = {.flow = flow, .serial = flows->messages[flow]};
    ssize_t length  = uct_ep_am_bcopy(ep, NODE_AM_ID, pack, &header, 0);

    if (length >= 0) {
        ++flows->messages[flow];
    } else if (length != UCS_ERR_NO_RESOURCE) {
        check((ucs_status_t)length, "send");
    }
}

static void run_senders(flows_t *flows)
{
    size_t total = flows->transports * flows->count, i;
    uct_iface_h ifaces[MAX_FLOWS];
    uct_ep_h eps[MAX_FLOWS];
    node_address_t address;
    const char *name;

    for (i = 0; i < total; ++i) {
        name      = flows->names[i / flows->count];
        ifaces[i] = node_iface(flows->worker, node_md(name), name, on_message,
                               flows, &address);
        eps[i]    = node_connect(ifaces[i], flows->control);
    }

    control_signal(flows->control);
    while (!control_signalled(flows->control)) {
        for (i = 0; i < total; ++i) {
            try_send(flows, i, eps[i]);
        }

        uct_worker_progress(flows->worker);
    }

    for (i = 0; i < total; ++i) {
        node_flush(flows->worker, ifaces[i]);
    }

    control_signal(flows->control);
    control_send(flows->control, flows->messages, sizeof(flows->messages));
    node_progress_until_signal(flows->worker, flows->control);
}

static void progress_for(uct_worker_h worker, double duration_us)
{
    double end = now_us() + duration_us;

    while (now_us() < end) {
        uct_worker_progress(worker);
    }
}

static void
print_rates(const flows_t *flows, const uint64_t *before, double duration_us)
{
    double sum = 0, squares = 0, rate, transport_rate;
    size_t transport, i;

    for (transport = 0; transport < flows->transports; ++transport) {
        transport_rate = 0;
        for (i = transport * flows->count; i < (transport + 1) * flows->count;
             ++i) {
            rate = (double)(flows->messages[i] - before[i]) * MESSAGE_SIZE * 8 /
                   duration_us;
            transport_rate += rate;
            squares += rate * rate;
        }

        sum += transport_rate;
        printf("rate%zu %.2f\n", transport, transport_rate);
    }

    printf("fairness %.4f\n",
           sum * sum / (squares * (double)(flows->transports * flows->count)));
}

/* Waits for every message that was sent. */
static void drain(flows_t *flows)
{
    uint64_t sent[MAX_FLOWS], total = 0;
    size_t i;

    control_signal(flows->control);
    node_progress_until_signal(flows->worker, flows->control);
    control_receive(flows->control, sent, sizeof(sent));
    for (i = 0; i < MAX_FLOWS; ++i) {
        while (flows->messages[i] < sent[i]) {
            uct_worker_progress(flows->worker);
        }

        total += sent[i];
    }

    control_signal(flows->control);
    printf("bytes %.0f\n", (double)total * MESSAGE_SIZE);
}

static void run_receiver(flows_t *flows, double duration_us)
{
    uint64_t before[MAX_FLOWS];
    node_address_t address;
    size_t transport, i;

    for (transport = 0; transport < flows->transports; ++transport) {
        node_iface(flows->worker, node_md(flows->names[transport]),
                   flows->names[transport], on_message, flows, &address);
        for (i = 0; i < flows->count; ++i) {
            control_send(flows->control, &address, sizeof(address));
        }
    }

    node_progress_until_signal(flows->worker, flows->control);
    progress_for(flows->worker, WARM_UP_US);
    memcpy(before, flows->messages, sizeof(before));
    progress_for(flows->worker, duration_us);
    print_rates(flows, before, duration_us);
    drain(flows);
}

int main(int argc, char **argv)
{
    static flows_t flows;

    if ((argc < 5) || (parse_number(argv[3]) > MAX_FLOWS / MAX_TRANSPORTS)) {
        errx(2,
             "usage: PORT MILLISECONDS COUNT TRANSPORT[,TRANSPORT] [SERVER]");
    }

    flows.count      = parse_number(argv[3]);
    flows.names[0]   = strsep(&argv[4], ",");
    flows.names[1]   = argv[4];
    flows.transports = (argv[4] == NULL) ? 1 : 2;
    flows.control    = control_open(argv[5], argv[1]);
    flows.worker     = node_worker();
    if (argc == 5) {
        run_senders(&flows);
    } else {
        run_receiver(&flows, 1e3 * (double)parse_number(argv[2]));
    }

    return 0;
}
