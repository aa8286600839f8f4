# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2154  # lib.sh sets the point being measured
#
# Lossy links and unkind hosts.

section --slow loss "8 B latency and 1 MiB bandwidth at 0 to 5% loss each way" \
    usnic_ud tcp fi-net fi-rxd

loss_point() {
    if ((size >= 4096)); then
        measure_stream bandwidth
    elif [[ $quick || $loss != 1 || $section != loss ]]; then
        measure_latency
    else
        measure_latency p99
    fi
}

round_loss() {
    each_link 1500 "$(quick_or "0 1" "0 0.1 1 5")" on each_size "8 1048576" loss_point
}

section loss-cost "1% loss each way beside a clean link, in many short turns" usnic_ud
target "8 B mean latency at 1% loss, x clean" "<=" 1.6 1.2 \
    "loss=1 size=8 metric=mean" / loss=0
target "1 MiB bandwidth at 1% loss, x clean" ">=" 0.8 0.95 \
    "loss=1 size=1048576 metric=bandwidth" / loss=0

# Two runs of one point differ by more than the loss costs, so a few samples of
# each would give a ratio of chance.
round_loss-cost() {
    # shellcheck disable=SC2034  # candidates.sh reads it
    local run_ms=120 turn
    for ((turn = $(quick_or 3 6); turn > 0; turn--)); do
        each_link 1500 "0 1" on each_size "8 1048576" loss_point
    done
}

# The figures that have targets.
main_point() {
    if ((size >= 4096)); then
        [[ $loss != 0 && $size == 4096 ]] || measure_stream bandwidth
    else
        measure_latency && { [[ $loss != 0 ]] || measure_stream rate; }
    fi
}

section --slow no-offload "the main figures without segmentation offload" usnic_ud tcp

round_no-offload() {
    each_link 1500 "0 1" off each_size "8 4096 1048576" main_point
}

section --slow rcvbuf "the main figures with a receive buffer of 208 KiB" \
    usnic_ud-208k usnic_ud

round_rcvbuf() {
    each_link 1500 "0 1" on each_size "8 4096 1048576" main_point
}
