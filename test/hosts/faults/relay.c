/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: relay DEVICE DEVICE LOSE REPEAT DELAY DAMAGE
 *
 * A bad cable between two devices. Each number is the percentage of UDP frames
 * that it treats so. On SIGTERM it prints how many there were of each.
 */

#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* A delayed frame is passed by this many others, or waits a millisecond. */
#define OVERTAKERS 5

enum {
    LOSE,
    REPEAT,
    DELAY,
    DAMAGE,
    NUM_FAULTS
};

typedef struct {
    size_t length;
    uint8_t bytes[ETH_FRAME_LEN];
} frame_t;

typedef struct {
    int fd;
    unsigned overtaken;
    frame_t delayed;
} port_t;

static volatile sig_atomic_t ending;
static unsigned percents[NUM_FAULTS], counts[NUM_FAULTS];
static unsigned short seed[3] = {1, 2, 3};


static void on_signal(int number)
{
    ending = 1;
}

static int open_port(const char *device)
{
    const struct sockaddr_ll address = {.sll_family   = AF_PACKET,
                                        .sll_protocol = htons(ETH_P_ALL),
                                        .sll_ifindex  = if_nametoindex(device)};
    const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);

    if ((fd < 0) || (address.sll_ifindex == 0) ||
        (bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)) {
        err(1, "%s", device);
    }
    return fd;
}

static bool strikes(unsigned fault)
{
    const bool hit = (nrand48(seed) % 100) < percents[fault];

    counts[fault] += hit;
    return hit;
}

static bool is_udp(const frame_t *frame)
{
    const struct ethhdr *ethernet = (const struct ethhdr *)frame->bytes;

    return (frame->length > ETH_HLEN + sizeof(struct iphdr)) &&
           (ethernet->h_proto == htons(ETH_P_IP)) &&
           (frame->bytes[ETH_HLEN + offsetof(struct iphdr, protocol)] ==
            IPPROTO_UDP);
}

/* The UDP checksum adds 16-bit words, so it does not see two change places. */
static void damage(frame_t *frame)
{
    uint8_t *last   = &frame->bytes[frame->length - 1];
    const uint8_t t = *last;

    *last    = last[-2];
    last[-2] = t;
}

static void emit(const port_t *port, const frame_t *frame)
{
    if (frame->length > 0) {
        send(port->fd, frame->bytes, frame->length, 0);
    }
}

static void release(port_t *port)
{
    emit(port, &port->delayed);
    port->delayed.length = 0;
    port->overtaken      = 0;
}

static void forward(port_t *to, frame_t *frame)
{
    if (!is_udp(frame)) {
        emit(to, frame);
        return;
    }

    if (strikes(LOSE)) {
        return;
    }
    if (strikes(DAMAGE)) {
        damage(frame);
    }
    if (strikes(REPEAT)) {
        emit(to, frame);
    }

    if ((to->delayed.length == 0) && strikes(DELAY)) {
        to->delayed = *frame;
    } else {
        emit(to, frame);
    }
    if ((to->delayed.length > 0) && (++to->overtaken > OVERTAKERS)) {
        release(to);
    }
}

int main(int argc, char **argv)
{
    static port_t ports[2];
    struct pollfd events[2];
    ssize_t length;
    frame_t frame;
    unsigned i;

    if (argc != 3 + NUM_FAULTS) {
        errx(2, "usage: relay DEVICE DEVICE LOSE REPEAT DELAY DAMAGE");
    }

    for (i = 0; i < NUM_FAULTS; ++i) {
        percents[i] = strtoul(argv[3 + i], NULL, 10);
    }
    for (i = 0; i < 2; ++i) {
        ports[i].fd = open_port(argv[1 + i]);
        events[i]   = (struct pollfd){.fd = ports[i].fd, .events = POLLIN};
    }

    signal(SIGTERM, on_signal);
    while (!ending) {
        if (poll(events, 2, 1) == 0) {
            release(&ports[0]);
            release(&ports[1]);
        }
        for (i = 0; i < 2; ++i) {
            length = recv(ports[i].fd, frame.bytes, sizeof(frame.bytes), 0);
            if (length > 0) {
                frame.length = length;
                forward(&ports[1 - i], &frame);
            }
        }
    }

    printf("lost %u repeated %u delayed %u damaged %u\n", counts[LOSE],
           counts[REPEAT], counts[DELAY], counts[DAMAGE]);
    return 0;
}
