# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2154  # lib.sh sets the point being measured
#
# The AF_XDP back end beside the kernel UDP one, and beside the floor of each.

ucx_candidates['usnic_ud-xdp']="UCX_USNIC_UD_BACKEND=xdp ${ucx_candidates[usnic_ud]}"
ucx_candidates['usnic_ud-native']="UCX_USNIC_UD_XDP_MODE=native ${ucx_candidates['usnic_ud-xdp']}"

section --slow xdp "the AF_XDP back end, in generic and in native mode" \
    usnic_ud-xdp usnic_ud-native usnic_ud udp bare-xdp bare-native
target "xdp: 8 B median latency, x bare UDP" "<=" 0.8 "" \
    "candidate=usnic_ud-xdp size=8 metric=p50" / candidate=udp
target "xdp: 8 B median latency, us over bare AF_XDP" "<=" "" 0.3 \
    "candidate=usnic_ud-xdp size=8 metric=p50" - candidate=bare-xdp
target "xdp: 8 B messages that kernel UDP saw, %" "<=" 1 "" \
    "candidate=usnic_ud-xdp size=8 metric=kernel"
target "xdp: 1 MiB bandwidth, x the udp back end" ">=" 0.9 "" \
    "candidate=usnic_ud-xdp size=1048576 metric=bandwidth" / candidate=usnic_ud

# To have one keeps the section off real hosts, whose devices are not ours.
setup_xdp() {
    hosts_up --no-counters a b
}

# The datagrams that the kernel of host a has received and sent.
kernel_datagrams() {
    on a nstat -asz UdpInDatagrams UdpOutDatagrams |
        awk '/^Udp/ { sum += $2 } END { print sum }'
}

# counted_perftest: as perftest for latency, and sets $kernel_share.
counted_perftest() {
    local before
    before=$(kernel_datagrams) && perftest tag_lat 50 &&
        kernel_share=$(calc "100 * ($(kernel_datagrams) - $before) / (2 * $count)")
}

measure_bare_xdp() {
    local src=$HOSTS_TOP/src mode=generic program
    [[ $candidate != bare-native ]] || mode=native
    ((size <= mtu - 28 && size <= 1750)) && [[ $loss == 0 ]] || return 0
    program=$(hosts_build "$BENCH_SRC/xdp_pingpong.c" "-I$src" \
        "$src"/uct/usnic/xdp/xdp_{code,lib,prog,socket}.c \
        "$src"/ucs_ext/net/{frame,ip,reason}.c) &&
        pair "$program" "$mode" "$CONTROL_PORT" "$size" "$run_ms" && record_output
}

measure_xdp_latency() {
    # shellcheck disable=SC2034  # perftest sets them
    local percentile mean bandwidth rate kernel_share
    case $candidate in
    bare-*) measure_bare_xdp ;;
    udp) measure_latency ;;
    *) long_enough latency counted_perftest && record p50 us "$percentile" &&
        record mean us "$mean" && record kernel % "$kernel_share" ;;
    esac
}

round_xdp() {
    if ! hosts_is_root; then
        ((round > 1)) || echo "  skipped: XDP needs root" >&2
        return 0
    fi
    each_point 8 measure_xdp_latency
    each_point 8 measure_stream rate
    each_point "4096 1048576" measure_stream bandwidth
}
