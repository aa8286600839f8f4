/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * usage: connect PORT CM [SERVER]
 *
 * Connections per second through a UCT connection manager, from the first
 * uct_ep_create to the server's last notify callback: 1,000 at once, and 1,000
 * one after another. The callbacks do all the work, on UCS's async thread.
 */

#include "node.h"

#include <semaphore.h>
#include <sys/resource.h>

#define COUNT 1000

static const char private_data[64];
static uct_cm_h cm;
static uct_ep_h eps[COUNT];
static size_t num_eps, num_notified;
static struct sockaddr_in server_address;
static bool one_by_one;
static sem_t all_notified;

static void dial(void);


static uct_ep_params_t ep_params(uint64_t fields)
{
    return (uct_ep_params_t){.field_mask = fields | UCT_EP_PARAM_FIELD_CM |
                                           UCT_EP_PARAM_FIELD_SOCKADDR_CB_FLAGS,
                             .cm                = cm,
                             .sockaddr_cb_flags = UCT_CB_FLAG_ASYNC};
}

static void on_notify(uct_ep_h ep, void *arg,
                      const uct_cm_ep_server_conn_notify_args_t *args)
{
    check(args->status, "notify");
    if ((++num_notified % COUNT) == 0) {
        sem_post(&all_notified);
    }
}

static void on_request(uct_listener_h listener, void *arg,
                       const uct_cm_listener_conn_request_args_t *args)
{
    uct_ep_params_t params = ep_params(
            UCT_EP_PARAM_FIELD_CONN_REQUEST | UCT_EP_PARAM_FIELD_PRIV_DATA |
            UCT_EP_PARAM_FIELD_PRIV_DATA_LENGTH |
            UCT_EP_PARAM_FIELD_SOCKADDR_NOTIFY_CB_SERVER);

    params.conn_request        = args->conn_request;
    params.private_data        = private_data;
    params.private_data_length = sizeof(private_data);
    params.sockaddr_cb_server  = on_notify;
    check(uct_ep_create(&params, &eps[num_eps++]), "accept");
}

static ssize_t
on_pack(void *arg, const uct_cm_ep_priv_data_pack_args_t *args, void *buffer)
{
    memcpy(buffer, private_data, sizeof(private_data));
    return sizeof(private_data);
}

static void
on_connect(uct_ep_h ep, void *arg, const uct_cm_ep_client_connect_args_t *args)
{
    check(args->status, "connect");
    check(uct_cm_client_ep_conn_notify(ep), "notify");
    if (one_by_one && (num_eps < COUNT)) {
        dial();
    }
}

static void dial(void)
{
    const ucs_sock_addr_t address = {(struct sockaddr *)&server_address,
                                     sizeof(server_address)};
    uct_ep_params_t params        = ep_params(
                   UCT_EP_PARAM_FIELD_SOCKADDR | UCT_EP_PARAM_FIELD_SOCKADDR_PACK_CB |
                   UCT_EP_PARAM_FIELD_SOCKADDR_CONNECT_CB_CLIENT);

    params.sockaddr           = &address;
    params.sockaddr_pack_cb   = on_pack;
    params.sockaddr_cb_client = on_connect;
    check(uct_ep_create(&params, &eps[num_eps++]), "dial");
}

static void serve(int control)
{
    const uct_listener_params_t params = {
            .field_mask      = UCT_LISTENER_PARAM_FIELD_CONN_REQUEST_CB,
            .conn_request_cb = on_request};
    uct_listener_attr_t attr = {.field_mask = UCT_LISTENER_ATTR_FIELD_SOCKADDR};
    const struct sockaddr_in any = {.sin_family = AF_INET};
    uct_listener_h listener;

    check(uct_listener_create(cm, (const struct sockaddr *)&any, sizeof(any),
                              &params, &listener),
          "listen");
    check(uct_listener_query(listener, &attr), "query");
    control_send(control, &((struct sockaddr_in *)&attr.sockaddr)->sin_port,
                 sizeof(in_port_t));
    sem_wait(&all_notified);
    control_signal(control);
    uct_listener_destroy(listener);
}

static void measure(int control, bool counts)
{
    double start;
    char done;
    size_t i;

    control_receive(control, &server_address.sin_port, sizeof(in_port_t));
    start = now_us();
    for (i = 0; i < (one_by_one ? 1 : COUNT); ++i) {
        dial();
    }

    control_receive(control, &done, 1);
    if (counts) {
        print_result(sizeof(private_data),
                     one_by_one ? "one-by-one" : "at-once", "conn/s",
                     1e6 * COUNT / (now_us() - start));
    }
}

int main(int argc, char **argv)
{
    const char *server = (argc > 3) ? argv[3] : NULL;
    uct_component_h component;
    uct_cm_config_t *config;
    struct rlimit files;
    int control, pass;

    if (argc < 3) {
        errx(2, "usage: connect PORT CM [SERVER]");
    }

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    sem_init(&all_notified, 0, 0);

    component = node_component(argv[2]);
    check(uct_cm_config_read(component, NULL, NULL, &config), "settings");
    check(uct_cm_open(component, node_worker(), config, &cm), argv[2]);
    server_address = parse_address(server, argv[1]);
    control        = control_open(server, argv[1]);

    /* The first pass grows the descriptor table, which takes milliseconds. */
    for (pass = 0; pass < 3; ++pass) {
        one_by_one = pass == 2;
        if (server == NULL) {
            serve(control);
        } else {
            measure(control, pass > 0);
        }

        while (num_eps > 0) {
            uct_ep_destroy(eps[--num_eps]);
        }
    }

    return 0;
}
