/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: xdp_pingpong generic|native PORT SIZE MILLISECONDS [SERVER]
 *
 * The floor for latency over AF_XDP, on queue 0 of eth0: a frame that was made
 * beforehand, a system call to send it, and a busy-polled ring. Nothing is
 * parsed or checked. An empty datagram ends the server.
 */

#include "control.h"

#include <uct/usnic/xdp/xdp_prog.h>
#include <uct/usnic/xdp/xdp_socket.h>

#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#define DEVICE "eth0"

typedef struct {
    uct_usnic_xdp_lib_t lib;
    uct_usnic_xdp_prog_t prog;
    uct_usnic_xdp_socket_t sock;
    ucsx_frame_header_t header;
    size_t length;   /* Of the payload in the frame to send */
    size_t received; /* Of the last frame's */
    uint8_t frame[UCT_USNIC_XDP_MAX_FRAME];
} channel_t;


static void channel_set_length(channel_t *channel, size_t length)
{
    channel->length = length;
    ucsx_frame_finish(&channel->header, channel->frame, length,
                      UCSX_FRAME_SUMS_SOFTWARE);
}

static void
channel_open(channel_t *channel, int control, uint16_t port, bool native)
{
    struct ifreq request       = {.ifr_name = DEVICE};
    ucsx_frame_filter_t filter = {.port = port};
    ucsx_frame_end_t us        = {.port = port}, them;
    socklen_t size             = sizeof(ucsx_sockaddr_t);
    ucsx_sockaddr_t address;
    ucsx_reason_t reason;

    if ((getsockname(control, &address.sa, &size) != 0) ||
        (ioctl(control, SIOCGIFHWADDR, &request) != 0)) {
        err(1, "cannot get the addresses of " DEVICE);
    }
    us.ip = filter.ipv4 = ucsx_sockaddr_ip(&address.sa);
    memcpy(us.mac, request.ifr_hwaddr.sa_data, sizeof(us.mac));

    if (uct_usnic_xdp_lib_open(&channel->lib, &reason) != UCS_OK) {
        errx(1, "%s", reason.text);
    }
    /* The kernel frees the queue of the run before a little late. */
    usleep(200000);
    if ((uct_usnic_xdp_socket_open(&channel->sock, &channel->lib, DEVICE, 0,
                                   false, &reason) != UCS_OK) ||
        (uct_usnic_xdp_prog_open(&channel->prog, &channel->lib,
                                 if_nametoindex(DEVICE), native,
                                 &reason) != UCS_OK) ||
        (uct_usnic_xdp_prog_steer(&channel->prog, 0, channel->sock.fd, &filter,
                                  &reason) != UCS_OK)) {
        errx(1, "%s", reason.text);
    }

    control_send(control, &us, sizeof(us));
    control_receive(control, &them, sizeof(them));
    ucsx_frame_header_init(&channel->header, &us, &them);
}

static void channel_send(channel_t *channel)
{
    size_t size  = channel->header.size + channel->length;
    void *buffer = uct_usnic_xdp_socket_reserve(&channel->sock);

    if (buffer == NULL) {
        errx(1, "the send ring is full");
    }
    memcpy(buffer, channel->frame, size);
    uct_usnic_xdp_socket_post(&channel->sock, size);
    uct_usnic_xdp_socket_kick(&channel->sock);
}

static void channel_input(void *arg, void *frame, size_t size)
{
    ((channel_t *)arg)->received = size - UCSX_FRAME_IPV4_HEADER;
}

static size_t channel_receive(channel_t *channel)
{
    while (!uct_usnic_xdp_socket_receive(&channel->sock, channel_input,
                                         channel)) {
    }
    return channel->received;
}

static void round_trip(void *arg)
{
    channel_send(arg);
    channel_receive(arg);
}

int main(int argc, char **argv)
{
    static channel_t channel;

    if ((argc < 5) || (parse_number(argv[3]) >
                       UCT_USNIC_XDP_MAX_FRAME - UCSX_FRAME_IPV4_HEADER)) {
        errx(2, "usage: generic|native PORT SIZE MILLISECONDS [SERVER]");
    }

    channel_open(&channel, control_open(argv[5], argv[2]),
                 parse_number(argv[2]), strcmp(argv[1], "native") == 0);
    channel_set_length(&channel, parse_number(argv[3]));
    if (argc == 5) {
        while (channel_receive(&channel) > 0) {
            channel_send(&channel);
        }
        return 0;
    }

    time_round_trips(round_trip, &channel, channel.length,
                     1e3 * (double)parse_number(argv[4]));
    channel_set_length(&channel, 0);
    channel_send(&channel);
    return 0;
}
