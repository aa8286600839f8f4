# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2154  # lib.sh sets the options
#
# Open MPI, one rank on each host.

section mpi "ping-pong, allreduce and all-to-all under Open MPI" usnic_ud tcp btl-tcp

round_mpi() {
    local sizes
    read -ra sizes <<<"${chosen[sizes]:-$(quick_or "8 4096 1048576" \
        "8 512 4096 65536 1048576 4194304")}"
    each_link 1500 0 on each_candidate measure_mpi patterns 50 "${sizes[@]}"
}

section burst "delay of a burst's last message while its sender computes" usnic_ud tcp
target "last message of a burst, median us" "<=" 2000 300 metric=p50
target "last message of a burst, p99 us" "<=" 2000 300 metric=p99

round_burst() {
    each_point 8 measure_burst
}

measure_burst() {
    measure_mpi burst "$size"
}
