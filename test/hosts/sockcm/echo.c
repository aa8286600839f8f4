/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * usage: echo server|client ADDRESS PORT COUNT
 *
 * On UCP: the client makes COUNT endpoints at once and sends each one's number,
 * which the server sends back on that endpoint. The server prints its port, and
 * ends once COUNT clients have closed. Any failure ends the program.
 */

#include <ucp/api/ucp.h>

#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    AM_ASK,
    AM_ANSWER
};

static ucp_worker_h worker;
static size_t count, answered, closed;
static size_t *numbers; /* What is sent must stay until it has left */
static ucp_ep_h *eps;


static void check(ucs_status_t status, const char *what)
{
    if (status != UCS_OK) {
        errx(1, "%s: %s", what, ucs_status_string(status));
    }
}

static void progress(void)
{
    if (ucp_worker_progress(worker) == 0) {
        usleep(100);
    }
}

static void send_number(ucp_ep_h ep, unsigned id, size_t number)
{
    const ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags        = UCP_AM_SEND_FLAG_REPLY};
    void *request;

    numbers[number] = number;
    request = ucp_am_send_nbx(ep, id, &numbers[number], sizeof(number), NULL, 0,
                              &param);
    if (UCS_PTR_IS_PTR(request)) {
        ucp_request_free(request);
    } else {
        check(UCS_PTR_STATUS(request), "send");
    }
}

static ucs_status_t on_message(void *arg, const void *header,
                               size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    size_t number;

    memcpy(&number, header, sizeof(number));
    if (number >= count) {
        errx(1, "got the number %zu", number);
    }

    if (eps == NULL) {
        send_number(param->reply_ep, AM_ANSWER, number);
    } else if (eps[number] != param->reply_ep) {
        errx(1, "%zu came back on another endpoint", number);
    }

    ++answered;
    return UCS_OK;
}

static void on_failure(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    if (eps != NULL) {
        check(status, "endpoint");
    }

    ++closed;
}

static ucp_ep_h create_ep(ucp_ep_params_t params)
{
    ucp_ep_h ep;

    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                         UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.err_mode       = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler.cb = on_failure;
    check(ucp_ep_create(worker, &params, &ep), "ucp_ep_create");
    return ep;
}

static void on_request(ucp_conn_request_h request, void *arg)
{
    create_ep((ucp_ep_params_t){.field_mask   = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                .conn_request = request});
}

static void run_server(ucs_sock_addr_t address)
{
    const ucp_listener_params_t params = {
            .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
                          UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
            .sockaddr        = address,
            .conn_handler.cb = on_request};
    ucp_listener_attr_t attr = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener;

    check(ucp_listener_create(worker, &params, &listener), "listen");
    check(ucp_listener_query(listener, &attr), "query");
    /* The port has the same place in both families. */
    printf("port %u\n",
           ntohs(((struct sockaddr_in *)&attr.sockaddr)->sin_port));
    fflush(stdout);

    while (closed < count) {
        progress();
    }
}

static void run_client(ucs_sock_addr_t address)
{
    size_t i;

    eps = calloc(count, sizeof(*eps));
    if (eps == NULL) {
        err(1, "calloc");
    }

    for (i = 0; i < count; ++i) {
        eps[i] = create_ep(
                (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_FLAGS |
                                                UCP_EP_PARAM_FIELD_SOCK_ADDR,
                                  .flags    = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                                  .sockaddr = address});
        send_number(eps[i], AM_ASK, i);
    }

    while (answered < count) {
        progress();
    }
}

static void create_worker(unsigned am_id)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features   = UCP_FEATURE_AM};
    const ucp_worker_params_t worker_params = {0};
    const ucp_am_handler_param_t handler    = {
               .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                             UCP_AM_HANDLER_PARAM_FIELD_CB,
               .id = am_id,
               .cb = on_message};
    ucp_context_h context;

    check(ucp_init(&params, NULL, &context), "ucp_init");
    check(ucp_worker_create(context, &worker_params, &worker), "worker");
    check(ucp_worker_set_am_recv_handler(worker, &handler), "handler");
}

int main(int argc, char **argv)
{
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
    struct addrinfo *found;
    struct rlimit files;
    int is_server;

    if ((argc != 5) || (getaddrinfo(argv[2], argv[3], &numeric, &found) != 0)) {
        errx(2, "usage: echo server|client ADDRESS PORT COUNT");
    }

    is_server = strcmp(argv[1], "server") == 0;
    count     = strtoul(argv[4], NULL, 10);
    numbers   = calloc(count, sizeof(*numbers));
    if ((numbers == NULL) || (getrlimit(RLIMIT_NOFILE, &files) != 0)) {
        err(1, "set-up");
    }

    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    create_worker(is_server ? AM_ASK : AM_ANSWER);
    (is_server ? run_server : run_client)(
            (ucs_sock_addr_t){found->ai_addr, found->ai_addrlen});
    printf("answered %zu\n", answered);
    fflush(stdout);
    /* As if killed: the server has to notice by itself. */
    _exit(answered != count);
}
