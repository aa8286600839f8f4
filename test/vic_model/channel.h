/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef VIC_MODEL_CHANNEL_H_
#define VIC_MODEL_CHANNEL_H_

/*
 * The socket between the shim in a process and the model of its host's card.
 * One connection stands for one open file of the uverbs device.
 */

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CHANNEL_UVERBS      "uverbs3"
#define CHANNEL_MAX_COMMAND 1024

/* Each queue has this many bytes of the BAR, and its doorbell at this offset */
#define CHANNEL_QUEUE_STRIDE 128
#define CHANNEL_DOORBELL     0x10


typedef enum {
    CHANNEL_COMMAND, /* write(): data holds length bytes */
    CHANNEL_MAP,   /* mmap() of length bytes at offset; the reply has the BAR */
    CHANNEL_STORE, /* length bytes of value, to offset in the BAR of vf */
    CHANNEL_POST   /* The same with no reply, like a posted write on PCIe */
} channel_op_t;


/* The reply is an int: zero or an errno. */
typedef struct {
    uint32_t op;
    uint32_t vf;
    uint64_t offset;
    uint64_t length;
    uint64_t value;
    uint8_t data[CHANNEL_MAX_COMMAND];
} channel_request_t;


typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} channel_control_t;


/* An abstract name, so each network namespace has a card of its own */
static inline struct sockaddr_un channel_address(void)
{
    return (struct sockaddr_un){AF_UNIX, "\0vic_model/" CHANNEL_UVERBS};
}

/* Passes @a fd along, unless it is -1. */
static inline ssize_t channel_send(int channel, void *data, size_t size, int fd)
{
    struct iovec iov          = {data, size};
    struct msghdr message     = {.msg_iov = &iov, .msg_iovlen = 1};
    channel_control_t control = {.space = {0}};

    if (fd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type  = SCM_RIGHTS;
        control.header.cmsg_len   = CMSG_LEN(sizeof(fd));
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control    = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(channel, &message, MSG_NOSIGNAL);
}

static inline ssize_t
channel_receive(int channel, void *data, size_t size, int flags, int *fd_p)
{
    struct iovec iov = {data, size};
    channel_control_t control;
    struct msghdr message = {.msg_iov        = &iov,
                             .msg_iovlen     = 1,
                             .msg_control    = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t length;

    do {
        length = recvmsg(channel, &message, flags | MSG_CMSG_CLOEXEC);
    } while ((length < 0) && (errno == EINTR));

    *fd_p = -1;
    if ((length > 0) && (message.msg_controllen > 0)) {
        memcpy(fd_p, CMSG_DATA(&control.header), sizeof(*fd_p));
    }
    return length;
}

#endif
