/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "check/check.h"

#include <err.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>


typedef int (*check_mode_t)(const check_options_t *options);


static int check_print_help(const check_options_t *options)
{
    printf("usage: ucx_fabrics_check [--json]\n"
           "       ucx_fabrics_check --serve [ADDRESS]:PORT\n"
           "       ucx_fabrics_check [--json] [--port PORT] [--hostfile FILE] "
           "[PEER]...\n"
           "       ucx_fabrics_check [--json] --pid PID\n"
           "Describes this host, answers probes, probes peers that answer, or\n"
           "says what a running job waits for.\n"
           "\n"
           "  PEER             10.0.0.1:7000, [fd00::1]:7000, node1:7000, or "
           "a\n"
           "                   range: 'node[01-64]:7000', 10.0.0.1:7000-7003\n"
           "  --hostfile FILE  peers, as Open MPI, MPICH or Slurm list them; "
           "-\n"
           "                   is standard input\n"
           "  --port PORT      for peers that have none\n"
           "  --serve ADDRESS  answer probes on this UDP port until stopped\n"
           "  --pid PID        list the stalled peers of this process\n"
           "  --json           print JSON\n"
           "  --help           print this text\n"
           "  --version        print the version\n"
           "\n"
           "exit status: 0 if all is fine, 1 for a fault, 2 for bad input\n");
    return CHECK_EXIT_FINE;
}

static int check_print_version(const check_options_t *options)
{
    printf("ucx_fabrics_check (%s) %s\n", PACKAGE_NAME, PACKAGE_VERSION);
    return CHECK_EXIT_FINE;
}

static void check_set_mode(check_mode_t *mode_p, check_mode_t mode)
{
    if ((*mode_p != NULL) && ((*mode_p != mode) || (mode != check_peers))) {
        errx(CHECK_EXIT_USAGE,
             "these arguments ask for two things at once; see "
             "ucx_fabrics_check --help");
    }

    *mode_p = mode;
}

static check_mode_t
check_parse_options(int argc, char **argv, check_options_t *options)
{
    static const struct option known[] = {
            {"serve", required_argument, NULL, 's'},
            {"hostfile", required_argument, NULL, 'f'},
            {"port", required_argument, NULL, 'p'},
            {"pid", required_argument, NULL, 'P'},
            {"json", no_argument, NULL, 'j'},
            {"help", no_argument, NULL, 'h'},
            {"version", no_argument, NULL, 'V'},
            {NULL, 0, NULL, 0}};
    check_mode_t mode = NULL;
    int option;

    while ((option = getopt_long(argc, argv, "f:p:hV", known, NULL)) != -1) {
        switch (option) {
        case 's':
            check_set_mode(&mode, check_serve);
            options->operand = optarg;
            break;
        case 'P':
            check_set_mode(&mode, check_stalls);
            options->operand = optarg;
            break;
        case 'f':
            check_set_mode(&mode, check_peers);
            options->hostfiles[options->num_hostfiles++] = optarg;
            break;
        case 'p':
            options->port = optarg;
            break;
        case 'j':
            options->json = true;
            break;
        case 'h':
            return check_print_help;
        case 'V':
            return check_print_version;
        default:
            errx(CHECK_EXIT_USAGE, "see ucx_fabrics_check --help");
        }
    }

    options->peers     = argv + optind;
    options->num_peers = argc - optind;
    if ((options->num_peers > 0) ||
        ((mode == NULL) && (options->port != NULL))) {
        check_set_mode(&mode, check_peers);
    }

    return (mode != NULL) ? mode : check_describe_host;
}

int main(int argc, char **argv)
{
    check_options_t options = {.hostfiles = calloc(argc, sizeof(char *))};
    struct sigaction hangup;
    int status;

    if (options.hostfiles == NULL) {
        err(CHECK_EXIT_USAGE, "cannot start");
    }

    /* libucs takes this signal for debugging, but a server should end on it */
    if ((sigaction(SIGHUP, NULL, &hangup) == 0) &&
        (hangup.sa_handler != SIG_IGN)) {
        signal(SIGHUP, SIG_DFL);
    }

    status = check_parse_options(argc, argv, &options)(&options);
    free(options.hostfiles);
    if ((fflush(stdout) != 0) || ferror(stdout)) {
        err(CHECK_EXIT_USAGE, "cannot write the report");
    }

    return status;
}
