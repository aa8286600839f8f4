# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# With the components loaded, UCX_TLS=tcp works as before and prints nothing new.

# Settings of a transport that is not opened earn a warning from UCX itself.
use_tcp() {
    unset "${!UCX_USNIC_@}" UCX_PLUGIN_PATH HOSTS_WRAPPER
    export UCX_TLS=$1
}

# assert_same_output COMMAND...: with and without the components, figures aside.
assert_same_output() {
    local wrapper
    for wrapper in env "${HOSTS_WRAPPER:-ucx_fabrics_run}"; do
        HOSTS_WRAPPER=$wrapper "$@" 2>&1 | tee "$HOSTS_DIR/log" | grep -v "^+ " |
            sed -E 's/[0-9.]+/N/g; s/ +/ /g' | sort >"$HOSTS_DIR/output" ||
            fail "$* failed under $wrapper: $(<"$HOSTS_DIR/log")"
        assert_carried 1048576 tcp
        [[ -e $HOSTS_DIR/stock ]] || cp "$HOSTS_DIR/output" "$HOSTS_DIR/stock"
    done
    diff "$HOSTS_DIR/stock" "$HOSTS_DIR/output" || fail "the output differs"
}

case_perftest_over_tcp() {
    use_tcp tcp
    hosts_up a b
    assert_same_output hosts_perftest a b -t tag_bw -s 65536 -n 50 -w 2 -f
}

case_mpi_over_tcp() {
    local program
    need mpirun mpicc
    program=$(hosts_build mpi/messages.c)
    use_tcp tcp,self
    hosts_up a b
    assert_same_output assert_ranks_ok 2 hosts_mpirun a,b "$program"
}
