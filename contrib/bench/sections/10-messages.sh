# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2154  # lib.sh sets the point being measured
#
# Latency, message rate and bandwidth on a clean link.

section latency "half a round trip of 8 B" \
    usnic_ud tcp fi-net fi-rxd udp udp-connected
target "8 B median latency, x tcp" "<=" 0.9 "" "size=8 metric=p50" / candidate=tcp
target "8 B median latency, x bare UDP" "<=" 1.25 "" "size=8 metric=p50" / candidate=udp
target "8 B median latency, us over connected UDP" "<=" "" 0.3 \
    "size=8 metric=p50" - candidate=udp-connected

round_latency() {
    each_point 8 measure_latency p99
}

section rate "8 B messages, one way" usnic_ud tcp
target "8 B message rate, x tcp" ">=" 15 25 "size=8 metric=rate" / candidate=tcp

round_rate() {
    each_point 8 measure_stream rate
}

section bandwidth "4 KiB and 1 MiB messages, one way" usnic_ud tcp
target "4 KiB bandwidth, x tcp" ">=" 3 5 "size=4096 metric=bandwidth" / candidate=tcp
target "1 MiB bandwidth, x tcp" ">=" 0.85 1.2 "size=1048576 metric=bandwidth" / candidate=tcp

round_bandwidth() {
    each_point "4096 1048576" measure_stream bandwidth
}

section sweep "latency and bandwidth from 8 B to 4 MiB, at MTU 1500 and 9000" \
    usnic_ud tcp fi-net fi-rxd
target "median latency at the worst size, x tcp" "<=" 1.2 1.0 metric=p50 / candidate=tcp

# libfabric is slow to start and p99 takes a run of its own, so those are taken
# at the main sizes only. The other sizes find UCP's protocol switches.
sweep_point() {
    if [[ ! $quick && $size =~ ^(8|4096|65536|1048576|4194304)$ ]]; then
        measure_latency p99 && measure_stream bandwidth
    elif [[ $candidate != fi-* ]]; then
        measure_latency && measure_stream bandwidth
    fi
}

round_sweep() {
    # shellcheck disable=SC2034  # candidates.sh reads it
    local run_ms=60
    each_link "$(quick_or 1500 "1500 9000")" 0 on each_size \
        "$(quick_or "8 2048 16384 65536 1048576 4194304" \
            "8 1024 2048 4096 8192 16384 65536 262144 1048576 4194304")" sweep_point
}
