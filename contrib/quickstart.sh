#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# usage: contrib/quickstart.sh [--loopback]
#
# Sets up, builds, installs into _install, and runs ucx_perftest over usnic_ud
# and over tcp between two hosts made of namespaces. With --loopback, or without
# the right to make namespaces, both ends run on this host's loopback device.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=contrib/lib.sh
source "$here/lib.sh"
# shellcheck source=test/hosts/lib.sh
source "$here/../test/hosts/lib.sh"

readonly TIME_LIMIT=60
# Fields of ucx_perftest's comma-separated result
readonly MEDIAN_LATENCY=2 BANDWIDTH=6 MESSAGE_RATE=8

port_is_used() {
    [[ -n $(ss -Hltn "sport = :$1") ]]
}

server_is_ready() {
    port_is_used "$1" || ! kill -0 "$2" 2>/dev/null
}

perftest_on_loopback() {
    local port=13337 server command
    while port_is_used "$port"; do
        port=$((port + 1))
    done
    command=(env UCX_NET_DEVICES=lo timeout "$TIME_LIMIT" ucx_fabrics_run ucx_perftest
        -p "$port" "$@")
    taskset -c "$(hosts_cpu 0)" "${command[@]}" >/dev/null &
    server=$!
    wait_until 20 server_is_ready "$port" "$server"
    taskset -c "$(hosts_cpu 1)" "${command[@]}" 127.0.0.1 || kill "$server"
    wait "$server"
}

perftest_between_hosts() {
    hosts_perftest a b "$@"
}

# row TITLE FIELD TEST SIZE COUNT
row() {
    local tl output figure figures=() count=$5
    # On one core, each end polls through its time slice before the other runs.
    (($(nproc) > 1)) || count=$((count / 100))
    for tl in "$HOSTS_TL" tcp; do
        output=$(UCX_TLS=$tl "$perftest" -t "$3" -s "$4" -n "$count" \
            -w $((count / 10)) -f -v 2>&1) ||
            die "ucx_perftest -t $3 failed over $tl:"$'\n'"$output"
        figure=$(awk -F , -v n="$2" '/^ *[0-9]+,/ {
            printf(($n < 100) ? "%.2f" : "%.0f", $n) }' <<<"$output")
        [[ $figure ]] || die "ucx_perftest -t $3 gave no result over $tl:"$'\n'"$output"
        figures+=("$figure")
    done
    printf '%-32s %12s %12s\n' "$1" "${figures[@]}"
}

# compare PERFTEST_FUNCTION WHERE
compare() {
    perftest=$1
    printf '\nucx_perftest, tagged messages, %s:\n\n' "$2"
    printf '%-32s %12s %12s\n' '' "$HOSTS_TL" tcp
    row '8 B latency (us, median)' "$MEDIAN_LATENCY" tag_lat 8 20000
    row '8 B message rate (1/s)' "$MESSAGE_RATE" tag_bw 8 200000
    row '1 MiB bandwidth (MB/s)' "$BANDWIDTH" tag_bw 1048576 1000
}

case "$*" in
'' | --loopback) ;;
--inside)
    hosts_init
    hosts_up --no-counters a b
    compare perftest_between_hosts "between two network namespaces"
    exit 0
    ;;
--help | -h) print_usage && exit 0 ;;
*) die "unknown option '$*'; see --help" ;;
esac

set_up build
configure_main
build_and_install

if (($# == 0)) && hosts_available 2>/dev/null; then
    hosts_sandbox $((6 * TIME_LIMIT)) "$here/quickstart.sh" --inside ||
        die "the comparison ended with status $?"
else
    compare perftest_on_loopback "over loopback"
fi
printf '\nTo run your own program:\n  UCX_TLS=usnic_ud,sm,self %s PROGRAM\n' \
    "$FABRICS_PREFIX/bin/ucx_fabrics_run"
