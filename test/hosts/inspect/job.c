/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: job thread|mutex|signal DIRECTORY NAME
 *
 * A process with usnic_ud on eth0 that does what each line of its input says,
 * and then prints "done". Jobs meet through their files NAME.card.
 */

#include "../../../contrib/bench/uct/node.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <ucs/datastruct/string_buffer.h>

#define JOB_MAX_IFACES 64
#define JOB_MEMORY     65536

/* From UCS's vfs_obj.h, which UCX does not install */
ucs_status_t ucs_vfs_path_read_file(const char *, ucs_string_buffer_t *);
ucs_status_t
ucs_vfs_path_list_dir(const char *, void (*)(const char *, void *), void *);

typedef struct {
    node_address_t address;
    uint64_t memory;
    uint8_t key[128];
} job_card_t;

static struct {
    const char *directory;
    enum {
        JOB_POLL,
        JOB_SLEEP,
        JOB_COMPUTE
    } idle; /* What it does between commands */
    uct_worker_h worker;
    uct_md_h md;
    uct_iface_h ifaces[JOB_MAX_IFACES];
    uct_ep_h eps[JOB_MAX_IFACES];
    unsigned num_ifaces;
    job_card_t peer;
    unsigned long received;
    bool hang; /* In the handler of the next message */
    uint64_t memory[JOB_MEMORY / sizeof(uint64_t)];
} job;


static ucs_status_t
job_receive(void *arg, void *data, size_t length, unsigned flags)
{
    while (job.hang) {
        pause();
    }

    ++job.received;
    return UCS_OK;
}

static void job_progress(void)
{
    if (uct_worker_progress(job.worker) == 0) {
        sched_yield();
    }
}

static FILE *job_open_card(const char *name, const char *mode)
{
    char path[256];
    FILE *file;

    snprintf(path, sizeof(path), "%s/%s.card", job.directory, name);
    file = fopen(path, mode);
    if (file == NULL) {
        err(1, "%s", path);
    }
    return file;
}

static void job_open(unsigned count, node_address_t *address)
{
    for (; (count > 0) && (job.num_ifaces < JOB_MAX_IFACES); --count) {
        job.ifaces[job.num_ifaces++] = node_iface(
                job.worker, job.md, "usnic_ud", job_receive, NULL, address);
    }
}

static void job_start(const char *mode, const char *name)
{
    job_card_t card = {.memory = (uintptr_t)job.memory};
    FILE *file      = job_open_card(name, "w");
    ucs_async_context_t *async;
    uct_mem_h memh;

    check(ucs_async_context_create(
                  (strcmp(mode, "signal") == 0) ? UCS_ASYNC_MODE_SIGNAL :
                  (strcmp(mode, "mutex") == 0)  ? UCS_ASYNC_MODE_THREAD_MUTEX :
                                                  UCS_ASYNC_MODE_THREAD_SPINLOCK,
                  &async),
          "async context");
    check(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &job.worker),
          "worker");
    job.md = node_md("usnic_ud");
    job_open(1, &card.address);
    check(uct_md_mem_reg(job.md, job.memory, sizeof(job.memory),
                         UCT_MD_MEM_ACCESS_ALL, &memh),
          "registration");
    check(uct_md_mkey_pack(job.md, memh, card.key), "key");
    if ((fwrite(&card, sizeof(card), 1, file) != 1) || (fclose(file) != 0)) {
        err(1, "cannot write the card");
    }
}

static void job_connect(const char *name)
{
    uct_ep_params_t params = {
            .field_mask = UCT_EP_PARAM_FIELD_IFACE |
                          UCT_EP_PARAM_FIELD_DEV_ADDR |
                          UCT_EP_PARAM_FIELD_IFACE_ADDR,
            .dev_addr   = (const uct_device_addr_t *)job.peer.address.device,
            .iface_addr = (const uct_iface_addr_t *)job.peer.address.iface};
    FILE *file = job_open_card(name, "r");
    unsigned i;

    if (fread(&job.peer, sizeof(job.peer), 1, file) != 1) {
        errx(1, "the card of %s is short", name);
    }

    fclose(file);
    for (i = 0; i < job.num_ifaces; ++i) {
        params.iface = job.ifaces[i];
        check(uct_ep_create(&params, &job.eps[i]), "endpoint");
    }
}

static size_t job_pack(void *buffer, void *size)
{
    memset(buffer, 'm', *(size_t *)size);
    return *(size_t *)size;
}

/* From each iface. With a count of 0, until none is taken for a while. */
static void job_send(unsigned long count, size_t size)
{
    double taken = now_us();
    unsigned long sent;
    ssize_t result;

    for (sent = 0; (count == 0) ? (now_us() < taken + 2e5) :
                                  (sent < count * job.num_ifaces);) {
        result = uct_ep_am_bcopy(job.eps[sent % job.num_ifaces], NODE_AM_ID,
                                 job_pack, &size, 0);
        if (result == UCS_ERR_NO_RESOURCE) {
            job_progress();
        } else {
            check((result < 0) ? (ucs_status_t)result : UCS_OK, "send");
            taken = now_us();
            ++sent;
        }
    }
}

static void job_flush(void)
{
    unsigned i;

    for (i = 0; i < job.num_ifaces; ++i) {
        while (uct_iface_flush(job.ifaces[i], 0, NULL) == UCS_INPROGRESS) {
            job_progress();
        }
    }
}

static void job_complete(uct_completion_t *completion)
{
}

/* One request of each kind at @a offset in the peer's memory */
static void job_rma(uint64_t offset)
{
    static uct_completion_t completion = {job_complete, 1000, UCS_OK};
    const uint64_t address             = job.peer.memory + offset;
    const uct_iov_t iov = {.buffer = job.memory, .length = 5000, .count = 1};
    static uint64_t result;
    uct_rkey_bundle_t key;

    check(uct_rkey_unpack(node_component("usnic_ud"), job.peer.key, &key),
          "key");
    if (UCS_STATUS_IS_ERR(uct_ep_put_zcopy(job.eps[0], &iov, 1, address,
                                           key.rkey, &completion)) ||
        UCS_STATUS_IS_ERR(uct_ep_get_zcopy(job.eps[0], &iov, 1, address,
                                           key.rkey, &completion)) ||
        UCS_STATUS_IS_ERR(uct_ep_atomic64_post(job.eps[0], UCT_ATOMIC_OP_XOR,
                                               1234, address, key.rkey)) ||
        UCS_STATUS_IS_ERR(uct_ep_atomic_cswap64(
                job.eps[0], 55, 66, address, key.rkey, &result, &completion))) {
        errx(1, "a request was not taken");
    }
}

typedef struct {
    char names[64][64];
    unsigned count;
} job_listing_t;

static void job_list(const char *name, void *arg)
{
    job_listing_t *listing = arg;

    if (listing->count < 64) {
        snprintf(listing->names[listing->count++], 64, "%s", name);
    }
}

/* Prints the files under a path as FUSE would find them. */
static void *job_walk(void *path)
{
    job_listing_t listing = {.count = 0};
    ucs_string_buffer_t text;
    char child[512];
    unsigned i;

    if (ucs_vfs_path_list_dir(path, job_list, &listing) != UCS_OK) {
        ucs_string_buffer_init(&text);
        if (ucs_vfs_path_read_file(path, &text) == UCS_OK) {
            printf("%s\n%s", (char *)path, ucs_string_buffer_cstr(&text));
        }
        ucs_string_buffer_cleanup(&text);
    }

    for (i = 0; i < listing.count; ++i) {
        snprintf(child, sizeof(child), "%s/%s", (char *)path, listing.names[i]);
        job_walk(child);
    }
    return NULL;
}

static void job_vfs(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, job_walk, "/uct/worker");
    pthread_join(thread, NULL);
}

static void job_run(char *line)
{
    const char *command     = strsep(&line, " \n");
    const char *word        = strsep(&line, " \n");
    const unsigned long one = (word != NULL) ? strtoul(word, NULL, 0) : 0;
    const unsigned long two = (line != NULL) ? strtoul(line, NULL, 0) : 0;
    node_address_t unused;

    if (strcmp(command, "open") == 0) {
        job_open(one, &unused);
    } else if (strcmp(command, "connect") == 0) {
        job_connect(word);
    } else if (strcmp(command, "disconnect") == 0) {
        uct_ep_destroy(job.eps[0]);
    } else if (strcmp(command, "send") == 0) {
        job_send(one, two);
    } else if (strcmp(command, "receive") == 0) {
        while (job.received < one) {
            job_progress();
        }
    } else if (strcmp(command, "flush") == 0) {
        job_flush();
    } else if (strcmp(command, "rma") == 0) {
        job_rma(one);
    } else if (strcmp(command, "vfs") == 0) {
        job_vfs();
    } else if (strcmp(command, "hang") == 0) {
        job.hang = true;
    } else if (strcmp(command, "close") == 0) {
        uct_iface_close(job.ifaces[--job.num_ifaces]);
    } else if (strcmp(command, "poll") == 0) {
        job.idle = JOB_POLL;
    } else if (strcmp(command, "sleep") == 0) {
        job.idle = JOB_SLEEP;
    } else if (strcmp(command, "compute") == 0) {
        job.idle = JOB_COMPUTE;
    } else if (strcmp(command, "exit") == 0) {
        exit(0);
    } else {
        errx(2, "unknown command '%s'", command);
    }
}

static void job_await_command(void)
{
    struct pollfd fds[2] = {{.fd = 0, .events = POLLIN},
                            {.fd = -1, .events = POLLIN}};
    bool block;

    do {
        block = (job.idle == JOB_COMPUTE) || (job.num_ifaces == 0);
        if (!block) {
            job_progress();
        }

        if (!block && (job.idle == JOB_SLEEP)) {
            check(uct_iface_event_fd_get(job.ifaces[0], &fds[1].fd), "fd");
            block = uct_iface_event_arm(job.ifaces[0], UCT_EVENT_RECV) ==
                    UCS_OK;
        }
    } while ((poll(fds, 2, block ? -1 : 0) <= 0) || (fds[0].revents == 0));
}

int main(int argc, char **argv)
{
    char line[128];

    if (argc != 4) {
        errx(2, "usage: job thread|mutex|signal DIRECTORY NAME");
    }

    setvbuf(stdin, NULL, _IONBF, 0);
    job.directory = argv[2];
    job.idle      = JOB_SLEEP;
    job_start(argv[1], argv[3]);
    for (;;) {
        printf("done\n");
        fflush(stdout);
        job_await_command();
        if (fgets(line, sizeof(line), stdin) == NULL) {
            return 0;
        }
        job_run(line);
    }
}
