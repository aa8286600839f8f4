# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# What UCP chooses. It emulates RMA and atomics over active messages without a
# word when a transport lacks something, so a passing job does not show this.

# assert_lane ROLE PERFTEST_ARGS...: UCP gives ROLE to a lane of ours.
assert_lane() {
    local role=$1 log=$HOSTS_DIR/client.log pattern
    shift
    pattern="lane\[[0-9]+\]: .*$HOSTS_TL/eth0.* $role#0"
    # The list of lanes omits this role. The summary says rma_am for emulation.
    [[ $role != rma ]] || pattern="cfg[[#].* rma\($HOSTS_TL/eth0"
    UCX_LOG_LEVEL=debug hosts_perftest a b -w 2 -n 20 "$@" >/dev/null ||
        fail "ucx_perftest $* failed: $(grep -hv DEBUG "$log" "$HOSTS_DIR/server.log")"
    grep -Eo '(lane\[|cfg[[#]).*' "$log" | sort -u
    grep -Eq "$pattern" "$log" ||
        fail "no $HOSTS_TL lane has the role $role in: ucx_perftest $*"
    assert_carried
}

case_put_and_get() {
    need_usnic_ud
    hosts_up a b
    assert_lane rma -t ucp_put_bw
    assert_lane rma -t ucp_get
    assert_lane rma -t ucp_get -e
}

case_atomics() {
    need_usnic_ud
    hosts_up a b
    assert_lane amo -t ucp_fadd -s 8
    assert_lane amo -t ucp_cswap -s 4
    # The protocols of newer releases have no atomics with error handling.
    ucx_is_at_least 1.16 || assert_lane amo -t ucp_fadd -s 8 -e
}

case_rendezvous() {
    hosts_up a b
    assert_lane rma_bw -t tag_bw -s 1048576
}

case_rendezvous_with_error_handling() {
    need_usnic_ud
    hosts_up a b
    assert_lane rma_bw -t tag_bw -s 1048576 -e
}

# With -o the target waits for the last operation without calling progress, which
# emulation cannot survive.
case_passive_target() {
    need_usnic_ud
    hosts_up a b
    assert_perftests a b -o -w 2 -n 20 <<EOT
-t ucp_put_bw -s 65536
-t ucp_fadd -s 8
EOT
    assert_carried $((20 * 65536))
}
