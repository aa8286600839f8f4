/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * What ibud's memory domain needs a real kernel for: socket addresses, memory
 * that is mapped anew, and fork(). It runs in the guest, beside the veth pair.
 */

#define NODE_DEVICE "rxe0:1"

#include "../../contrib/bench/uct/node.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SIZE 32768

typedef struct {
    uct_worker_h worker;
    uct_md_h md;
    uct_iface_h iface;
    uct_ep_h ep; /* To itself, through the device */
    uint8_t received[SIZE];
    unsigned num_received;
} self_t;


static void expect_accessible(uct_md_h md, const char *text,
                              uct_sockaddr_accessibility_t mode, bool expected)
{
    struct sockaddr_in in   = {.sin_family = AF_INET,
                               .sin_addr   = {inet_addr(text)}};
    ucs_sock_addr_t address = {(struct sockaddr *)&in, sizeof(in)};

    if ((uct_md_is_sockaddr_accessible(md, &address, mode) != 0) != expected) {
        errx(1, "%s is wrongly %saccessible in mode %d", text,
             expected ? "not " : "", mode);
    }
}

static ucs_status_t
on_message(void *arg, void *data, size_t length, unsigned flags)
{
    self_t *self = arg;

    memcpy(self->received, data, (length < SIZE) ? length : SIZE);
    ++self->num_received;
    return UCS_OK;
}

static void self_open(self_t *self)
{
    uct_component_h component = node_component("ibud");
    node_address_t address;
    uct_md_config_t *config;
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE |
                                            UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR,
                              .dev_addr   = (uct_device_addr_t *)address.device,
                              .iface_addr = (uct_iface_addr_t *)address.iface};

    check(uct_md_config_read(component, NULL, NULL, &config), "settings");
    check(uct_md_open(component, "rxe0", config, &self->md), "md");
    uct_config_release(config);
    self->worker = node_worker();
    self->iface  = node_iface(self->worker, self->md, "ib_ud", on_message, self,
                              &address);
    params.iface = self->iface;
    check(uct_ep_create(&params, &self->ep), "endpoint");
}

static void self_close(self_t *self)
{
    uct_ep_destroy(self->ep);
    uct_iface_close(self->iface);
    uct_md_close(self->md);
}

/* A stale registration would send what the buffer's old pages hold. */
static void send_filled(self_t *self, uint8_t *buffer, int value)
{
    uct_iov_t iov   = {.buffer = buffer, .length = SIZE, .count = 1};
    unsigned before = self->num_received;

    memset(buffer, value, SIZE);
    check(uct_md_mem_reg(self->md, buffer, SIZE, UCT_MD_MEM_ACCESS_ALL,
                         &iov.memh),
          "register");
    if (uct_ep_am_zcopy(self->ep, NODE_AM_ID, NULL, 0, &iov, 1, 0, NULL) < 0) {
        errx(1, "cannot send");
    }

    node_flush(self->worker, self->iface);
    while (self->num_received == before) {
        uct_worker_progress(self->worker);
    }

    check(uct_md_mem_dereg(self->md, iov.memh), "deregister");
    if (memcmp(self->received, buffer, SIZE) != 0) {
        errx(1, "message %d arrived with other bytes", value);
    }
}

static void *map_at(void *address)
{
    void *memory = mmap(address, SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0),
                        -1, 0);

    if (memory == MAP_FAILED) {
        err(1, "mmap");
    }
    return memory;
}

/* The child lives while the parent writes, and then closes all that it has. */
static void send_across_fork(self_t *self, uint8_t *buffer)
{
    int status, go[2];
    pid_t child;
    char byte;

    if ((pipe(go) != 0) || ((child = fork()) < 0)) {
        err(1, "fork");
    }

    if (child == 0) {
        close(go[1]);
        status = (int)read(go[0], &byte, 1);
        self_close(self);
        _exit(status);
    }

    send_filled(self, buffer, 4);
    close(go[1]);
    if ((waitpid(child, &status, 0) != child) || (status != 0)) {
        errx(1, "the child failed");
    }

    send_filled(self, buffer, 5);
}

int main(void)
{
    static self_t self;
    uint8_t *buffer = map_at(NULL);

    self_open(&self);
    if (UCT_API < UCT_VERSION(1, 16)) {
        expect_accessible(self.md, "192.0.2.1", UCT_SOCKADDR_ACC_LOCAL, true);
        expect_accessible(self.md, "192.0.2.1", UCT_SOCKADDR_ACC_REMOTE, true);
        expect_accessible(self.md, "0.0.0.0", UCT_SOCKADDR_ACC_LOCAL, true);
        expect_accessible(self.md, "192.0.2.9", UCT_SOCKADDR_ACC_LOCAL, false);
        expect_accessible(self.md, "198.51.100.1", UCT_SOCKADDR_ACC_LOCAL,
                          false);
        expect_accessible(self.md, "203.0.113.9", UCT_SOCKADDR_ACC_REMOTE,
                          false);
    }

    send_filled(&self, buffer, 1);
    send_filled(&self, buffer, 2);
    munmap(buffer, SIZE);
    send_filled(&self, map_at(buffer), 3);
    send_across_fork(&self, buffer);
    self_close(&self);
    return 0;
}
