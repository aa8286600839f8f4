# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# UCP gets our transports only if the job or the site asks, and what it then does
# with the user's memory does no harm. loader.sh and stock.sh have the rest.

prepare() {
    unset UCX_TLS UCX_PLUGIN_PATH HOSTS_WRAPPER "${!UCX_USNIC_@}" "${!UCX_IB_UD_@}"
    hosts_up a b
}

# assert_ucp_has yes|no [VAR=VALUE]...: among the resources of a UCP context.
assert_ucp_has() {
    local found=no resources
    resources=$(on a "${@:2}" ucx_fabrics_run ucx_info -p -u t 2>&1)
    [[ $resources == *tcp/eth0* ]] || fail "UCP lost tcp with ${*:2}: $resources"
    [[ $resources != *usnic_ud/eth0* ]] || found=yes
    [[ $found == "$1" ]] || fail "with '${*:2}', UCP has usnic_ud: $found"
}

case_listed_but_hidden_from_ucp() {
    prepare
    [[ $(on a ucx_fabrics_run ucx_info -d) == *'Transport: usnic_ud'* ]] ||
        fail "ucx_info -d does not list usnic_ud"
    assert_ucp_has no
    assert_ucp_has no UCX_TLS=all
    assert_ucp_has no UCX_TLS=^sm
    assert_ucp_has yes UCX_TLS=tcp,usnic_ud
    assert_ucp_has yes UCX_USNIC_UD_ENABLE=yes
    assert_ucp_has no UCX_USNIC_UD_ENABLE=yes UCX_TLS=tcp
}

# job MPIRUN_OPTION...: two ranks, with UCX_TLS as the caller has it.
job() {
    assert_ranks_ok 2 hosts_launch a mpirun --mca pml ucx --mca pml_ucx_tls any \
        --mca pml_ucx_devices any "$@" "$(hosts_build mpi/messages.c)"
}

case_a_site_opts_in() {
    need mpirun mpicc
    prepare
    echo UCX_USNIC_UD_ENABLE=yes >"$HOSTS_DIR/ucx.conf"
    HOME=$HOSTS_DIR job --host a,b ucx_fabrics_run
    # UCP may spread large messages over tcp too.
    (($(hosts_counter udp bytes) > 1048576)) || fail "the job did not use usnic_ud"
}

case_shared_memory_job() {
    local wrapper
    need mpirun mpicc
    prepare
    on a nft "add table inet own { chain packets { type filter hook output priority 0;
        meta l4proto udp counter drop; }; }"
    for wrapper in env ucx_fabrics_run; do
        job --host a:2 "$wrapper"
        grep -v '^+ ' "$HOSTS_DIR/job.log" | sort >"$HOSTS_DIR/$wrapper.out"
    done
    diff "$HOSTS_DIR"/{env,ucx_fabrics_run}.out || fail "the output differs"
    [[ $(on a nft list table inet own) == *'packets 0 '* ]] || fail "the job sent UDP"
}

# With checksums it is our code that reads what is resent, and not the kernel.
case_buffers_unmapped_once_sent() {
    need mpirun mpicc
    need_usnic_ud
    hosts_up a b
    hosts_loss 15
    export UCX_USNIC_UD_CHECKSUM=y UCX_RNDV_THRESH=64k
    assert_ranks_ok 2 hosts_mpirun a,b "$(hosts_build mpi/unmapped.c)"
    assert_carried $((400 * 256 * 1024))
    assert_dropped
}
