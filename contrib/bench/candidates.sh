# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# The part of lib.sh that runs the candidates. Each measure_* function takes one
# sample of $candidate at $size, or fails. It passes over a candidate whose
# program has no such test.
# shellcheck disable=SC2154  # lib.sh sets the point being measured

# What stands before a UCX program's name. tcp runs without our loader.
declare -A ucx_candidates=(
    [usnic_ud]="UCX_TLS=usnic_ud,self ucx_fabrics_run"
    [usnic_ud-208k]="UCX_TLS=usnic_ud,self UCX_USNIC_UD_RCVBUF=208k ucx_fabrics_run"
    [tcp]="UCX_TLS=tcp,self UCX_WARN_UNUSED_ENV_VARS=n"
)
declare -A fabric_candidates=([fi-net]=net [fi-rxd]="udp;ofi_rxd")
declare -A host_names=([a]=a [b]=b)
declare -A iterations=()
run_ms=250   # How long a run should take
run_limit=30 # Seconds, after which it has failed

# Sets the array $launcher to the words that run a program as $candidate.
set_launcher() {
    read -ra launcher <<<"env ${ucx_candidates[$candidate]:-}"
}

# pair COMMAND...: a server on a and, once that listens on $CONTROL_PORT, a client
# on b, which also gets $client_options and a's address. Each has a core and a
# file, $HOSTS_DIR/server.log or client.log.
pair() {
    local launcher server status=0 client
    set_launcher
    read -ra client <<<"${client_options:-} $(host_addr a)"
    spawn a timeout -k 1 "$run_limit" taskset -c "${cpus[0]}" "${launcher[@]}" "$@" \
        >"$HOSTS_DIR/server.log" 2>&1
    server=$!
    until host_listens_or_ended a "$CONTROL_PORT" "$server"; do :; done
    on b timeout -k 1 "$run_limit" taskset -c "${cpus[1]}" "${launcher[@]}" "$@" \
        "${client[@]}" >"$HOSTS_DIR/client.log" 2>&1 || status=$?
    # Ending ssh would leave a real host's server on the port.
    [[ $status == 0 || $real_hosts ]] || kill "$server" 2>/dev/null
    wait "$server" && return "$status"
}

# long_enough KIND COMMAND...: these programs count iterations, not time. So it
# repeats COMMAND with a larger $count until that takes about $run_ms, and keeps
# the count for the next round. COMMAND sets $iteration_us.
long_enough() {
    local key="$1 $candidate $mtu $loss $offloads $size" growth=200
    local least=$((size < 65536 ? 200 : 10)) count iteration_us next
    if [[ $loss != 0 ]]; then
        # Meet a few losses, but not suddenly many: each may cost TCP 200 ms.
        growth=8
        ((size >= 65536)) || least=$(calc "int(50 + 150 / $loss)")
    fi
    count=${iterations[$key]:-$least}
    while :; do
        "${@:2}" || return
        next=$(calc "int(1000 * $run_ms / ($iteration_us + 0.001))")
        next=$((next > count * growth ? count * growth : next < least ? least : next))
        iterations[$key]=$next
        ((next > 2 * count)) || return 0
        count=$next
    done
}

# perftest TEST PERCENTILE: sets $percentile, $mean (us), $bandwidth and $rate.
perftest() {
    local crossings=1 row
    [[ $1 != *_lat ]] || crossings=2
    pair ucx_perftest -p "$CONTROL_PORT" -t "$1" -R "$2" -s "$size" -n "$count" -f -v &&
        row=$(grep -E '^ *[0-9]+,' "$HOSTS_DIR/client.log") || return
    IFS=, read -r _ percentile _ mean _ bandwidth _ rate <<<"$row"
    iteration_us=$(calc "$crossings * $mean")
}

# Sets $mean.
fabric_pingpong() {
    local client_options="-P $CONTROL_PORT -B 0"
    pair fi_pingpong -p "${fabric_candidates[$candidate]}" -e rdm -m tagged \
        -S "$size" -I "$count" -B "$CONTROL_PORT" || return
    mean=$(awk '/^[0-9]/ && NF == 8 { print $7 }' "$HOSTS_DIR/client.log")
    [[ $mean ]] && iteration_us=$(calc "2 * $mean")
}

# measure_latency [p99]: half a round trip. ucx_perftest gives one percentile a
# run, of its last 2048 iterations; fi_pingpong gives the mean alone.
measure_latency() {
    local percentile mean bandwidth rate program
    if [[ -v ucx_candidates[$candidate] ]]; then
        long_enough latency perftest tag_lat 50 &&
            record p50 us "$percentile" && record mean us "$mean" || return
        [[ ${1:-} == p99 ]] || return 0
        long_enough latency perftest tag_lat 99 && record p99 us "$percentile"
    elif [[ -v fabric_candidates[$candidate] ]]; then
        long_enough latency fabric_pingpong && record mean us "$mean"
    elif [[ $loss == 0 ]] && ((size <= mtu - 28)); then
        program=$(hosts_build "$BENCH_SRC/udp_pingpong.c") &&
            pair "$program" "$candidate" "$CONTROL_PORT" "$size" "$run_ms" &&
            record_output
    fi
}

# measure_stream rate|bandwidth: one way, with many messages in flight.
measure_stream() {
    local percentile mean bandwidth rate
    [[ -v ucx_candidates[$candidate] ]] || return 0
    long_enough stream perftest tag_bw 50 || return
    if [[ $1 == rate ]]; then
        record rate M/s "$(calc "$rate / 1e6")"
    else
        record bandwidth MiB/s "$bandwidth"
    fi
}

# measure_mpi PROGRAM ARGS...: of mpi/, a rank on each host; it prints results.
measure_mpi() {
    local launcher program options=(--mca pml ob1 --mca btl "tcp,self")
    local -x OMPI_MCA_mpi_yield_when_idle=0
    program=$(hosts_build "$BENCH_SRC/mpi/$1.c") || return
    set_launcher
    [[ ! -v ucx_candidates[$candidate] ]] || options=(--mca pml ucx --mca btl self
        --mca pml_ucx_tls any --mca pml_ucx_devices any)
    hosts_launch a timeout -k 2 "$run_limit" mpirun --bind-to none "${options[@]}" \
        --host "${host_names[a]}" -np 1 taskset -c "${cpus[0]}" \
        "${launcher[@]}" "$program" "${@:2}" : \
        --host "${host_names[b]}" -np 1 taskset -c "${cpus[1]}" \
        "${launcher[@]}" "$program" "${@:2}" >"$HOSTS_DIR/client.log" 2>&1 &&
        record_output
}
