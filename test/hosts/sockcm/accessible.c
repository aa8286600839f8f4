/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * usage: accessible ADDRESS...
 *
 * Prints what sockcm's memory domain says of each: "local", "remote", "both" or
 * "neither". Ends with status 77 on a UCX that never asks the memory domain.
 */

#include "../../../contrib/bench/uct/node.h"

#include <netdb.h>


int main(int argc, char **argv)
{
    static const char *const names[] = {"neither", "local", "remote", "both"};
    const struct addrinfo numeric    = {.ai_flags = AI_NUMERICHOST};
    uct_md_h md                      = node_md("sockcm");
    struct addrinfo *found;
    ucs_sock_addr_t address;
    int i, local, remote;

    if (UCT_API >= UCT_VERSION(1, 16)) {
        return 77;
    }

    for (i = 1; i < argc; ++i) {
        if (getaddrinfo(argv[i], NULL, &numeric, &found) != 0) {
            errx(2, "'%s' is not an address", argv[i]);
        }

        address = (ucs_sock_addr_t){found->ai_addr, found->ai_addrlen};
        local   = uct_md_is_sockaddr_accessible(md, &address,
                                                UCT_SOCKADDR_ACC_LOCAL);
        remote  = uct_md_is_sockaddr_accessible(md, &address,
                                                UCT_SOCKADDR_ACC_REMOTE);
        printf("%s %s\n", argv[i], names[!!local + (2 * !!remote)]);
        freeaddrinfo(found);
    }

    uct_md_close(md);
    return 0;
}
