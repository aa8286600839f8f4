/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: udp_pingpong udp|udp-connected PORT SIZE MILLISECONDS [SERVER]
 *
 * The floor for latency: one send and busy-polled receives, with no protocol.
 * An empty datagram ends the server. A lost one stalls the run.
 */

#include "control.h"

#include <errno.h>
#include <string.h>

#define MAX_LENGTH 65507

typedef struct {
    int fd;
    bool connected;
    struct sockaddr_in peer;
    size_t size;
    char data[MAX_LENGTH];
} channel_t;


static void channel_connect(channel_t *channel)
{
    if (connect(channel->fd, (struct sockaddr *)&channel->peer,
                sizeof(channel->peer)) != 0) {
        err(1, "connect");
    }

    channel->connected = true;
}

static void channel_send(const channel_t *channel, size_t length)
{
    const void *to = channel->connected ? NULL : &channel->peer;

    if (sendto(channel->fd, channel->data, length, 0,
               (const struct sockaddr *)to,
               (to == NULL) ? 0 : sizeof(channel->peer)) < 0) {
        err(1, "sendto");
    }
}

static size_t channel_receive(channel_t *channel)
{
    void *from            = channel->connected ? NULL : &channel->peer;
    socklen_t from_length = sizeof(channel->peer);
    ssize_t length;

    do {
        length = recvfrom(channel->fd, channel->data, MAX_LENGTH, MSG_DONTWAIT,
                          (struct sockaddr *)from,
                          (from == NULL) ? NULL : &from_length);
    } while ((length < 0) && (errno == EAGAIN));

    if (length < 0) {
        err(1, "recvfrom");
    }

    return length;
}

/* The TCP listener only tells the script that the server is ready. */
static void serve(channel_t *channel, const char *port, bool connected)
{
    size_t length;
    int ready;

    if (bind(channel->fd, (struct sockaddr *)&channel->peer,
             sizeof(channel->peer)) != 0) {
        err(1, "cannot bind port %s", port);
    }

    ready  = control_listen(port);
    length = channel_receive(channel);
    if (connected) {
        channel_connect(channel);
    }

    for (; length > 0; length = channel_receive(channel)) {
        channel_send(channel, length);
    }

    close(ready);
}

static void round_trip(void *arg)
{
    channel_t *channel = arg;

    channel_send(channel, channel->size);
    channel_receive(channel);
}

int main(int argc, char **argv)
{
    static channel_t channel;
    bool connected;

    if ((argc < 5) || (parse_number(argv[3]) > MAX_LENGTH)) {
        errx(2, "usage: udp|udp-connected PORT SIZE MILLISECONDS [SERVER]");
    }

    connected    = strcmp(argv[1], "udp-connected") == 0;
    channel.peer = parse_address(argv[5], argv[2]);
    channel.fd   = socket(AF_INET, SOCK_DGRAM, 0);
    if (channel.fd < 0) {
        err(1, "socket");
    }

    if (argc == 5) {
        serve(&channel, argv[2], connected);
        return 0;
    }

    if (connected) {
        channel_connect(&channel);
    }

    channel.size = parse_number(argv[3]);
    time_round_trips(round_trip, &channel, channel.size,
                     1e3 * (double)parse_number(argv[4]));
    channel_send(&channel, 0);
    return 0;
}
