/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "host.h"
#include "check.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* A few milliseconds at 10 Gb/s, which is how long a receiver can be away */
#define CHECK_ENOUGH_BUFFER (4 << 20)

#define CHECK_ENOUGH_MEMLOCK (64 << 20)


static void check_describe_limit(check_output_t *output, const char *name,
                                 double bytes, const char *harm,
                                 const char *cure)
{
    check_output_item(output, "name", name);
    check_output_number(output, "bytes", bytes);
    check_output_text(output, "harm", harm);
    check_output_text(output, "cure", cure);
    check_output_end(output);
}

/* Asks a socket, since a container may not see the setting itself. */
static void check_describe_buffer(check_output_t *output, int option,
                                  const char *setting, const char *harm)
{
    int fd           = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int size         = CHECK_ENOUGH_BUFFER;
    socklen_t length = sizeof(size);
    ucsx_reason_t cure;

    if (fd < 0) {
        return;
    }

    /* The kernel reports twice what it granted */
    if ((setsockopt(fd, SOL_SOCKET, option, &size, length) == 0) &&
        (getsockopt(fd, SOL_SOCKET, option, &size, &length) == 0) &&
        (size < (2 * CHECK_ENOUGH_BUFFER))) {
        ucsx_reason_set(&cure, "sysctl -w %s=%d, outside any container",
                        setting, CHECK_ENOUGH_BUFFER);
        check_describe_limit(output, setting, size / 2.0, harm, cure.text);
    }

    close(fd);
}

static void check_describe_limits(check_output_t *output)
{
    struct rlimit memlock;

    check_output_list(output, "limits");
    check_describe_buffer(output, SO_RCVBUF, "net.core.rmem_max",
                          "senders wait for credit, so bulk transfers and "
                          "many-to-one traffic are slower");
    check_describe_buffer(output, SO_SNDBUF, "net.core.wmem_max",
                          "bursts wait for room in the socket");
    if ((getrlimit(RLIMIT_MEMLOCK, &memlock) == 0) &&
        (memlock.rlim_cur < CHECK_ENOUGH_MEMLOCK)) {
        check_describe_limit(
                output, "memlock", (double)memlock.rlim_cur,
                "verbs, AF_XDP and a VIC may fail to pin their "
                "buffers; UDP sockets need none",
                "'* - memlock unlimited' in /etc/security/limits.conf, "
                "LimitMEMLOCK=infinity for the batch daemon, or "
                "docker run --ulimit memlock=-1");
    }

    check_output_end(output);
}

/* UCX logs to standard output, so that is turned to standard error and the
 * report gets a stream of its own. */
static FILE *check_take_stdout(void)
{
    FILE *stream = fdopen(dup(STDOUT_FILENO), "w");

    if ((stream == NULL) || (dup2(STDERR_FILENO, STDOUT_FILENO) < 0)) {
        err(CHECK_EXIT_USAGE, "cannot write the report");
    }

    return stream;
}

int check_describe_host(const check_options_t *options)
{
    char name[HOST_NAME_MAX + 1] = "";
    uct_usnic_device_config_t config;
    check_output_t output;
    bool fine;

    gethostname(name, sizeof(name) - 1);
    check_output_init(&output, check_take_stdout(), options->json);
    check_output_text(&output, "host", name);
    fine = check_describe_ucx(&output, &config);
    fine &= check_describe_devices(&output, &config);
    check_describe_verbs(&output);
    check_describe_limits(&output);
    check_output_end(&output);
    if (fclose(output.stream) != 0) {
        err(CHECK_EXIT_USAGE, "cannot write the report");
    }

    free(config.include);
    free(config.exclude);
    return fine ? CHECK_EXIT_FINE : CHECK_EXIT_FAULT;
}
