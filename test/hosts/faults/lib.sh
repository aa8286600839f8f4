# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# Runs traffic.c with its client on host a and its server on host b. Their output
# is in $client_log and $server_log, and their ids in $client and $server.

readonly PORT=7100
client_log=${HOSTS_DIR:-}/client.log server_log=${HOSTS_DIR:-}/server.log
card=${HOSTS_DIR:-}/card client='' server='' relay=''

show_logs() {
    grep -shv '^round\|^heap' "$client_log" "$server_log" || true
}

# traffic HOST LOG [VAR=VALUE]... -- ARGS...: in the background.
traffic() {
    local host=$1 log=$2 settings=() program
    need_usnic_ud
    program=$(hosts_build faults/traffic.c -luct -lucs)
    shift 2
    while [[ $1 != -- ]]; do
        settings+=("UCX_USNIC_UD_$1")
        shift
    done
    trap show_logs EXIT
    : >"$log"
    spawn "$host" "UCX_USNIC_UD_PORT_RANGE=$PORT" "${settings[@]}" \
        "${HOSTS_WRAPPER:-ucx_fabrics_run}" "$program" "${@:2}" >>"$log" 2>&1
}

# start_server [SETTING=VALUE]...: with $ifaces ifaces, or one.
start_server() {
    traffic b "$server_log" "$@" -- serve "$card" "${ifaces:-1}"
    server=$!
    wait_until 20 grep -q '^ready' "$server_log"
}

# start_client MODE [SETTING=VALUE]...
start_client() {
    traffic a "$client_log" "${@:2}" -- "$1" "$card"
    client=$!
}

# start_job [SETTING=VALUE]...: both ends, which have done some rounds.
start_job() {
    start_server "$@"
    start_client send "$@"
    advance 5
}

rounds() {
    grep -c '^round' "$client_log" || true
}

has_done_rounds() {
    kill -0 "$client" "$server" || fail "the job has ended"
    (($(rounds) >= $1))
}

# advance ROUNDS: the job does that many more.
advance() {
    wait_until 20 has_done_rounds $(($(rounds) + $1))
}

# Both ends have checked every byte, and the number of every message and atomic.
stop_job() {
    kill "$client"
    wait "$client" || fail "the client failed"
    kill "$server"
    wait "$server" || fail "the server failed"
    grep -qx "$(grep -x '[0-9]* messages' "$client_log")" "$server_log" ||
        fail "messages are missing"
}

# Ends the job, in which every message must have arrived, and by UDP.
finish_job() {
    stop_job
    assert_carried $(($(rounds) * 2 * 262144))
}

finish_quiet_job() {
    finish_job
    assert_quiet "$client_log" "$server_log"
}

# assert_logged COUNT PATTERN [LOG]: as many lines of the client's match.
assert_logged() {
    local count
    count=$(grep -Ec "$2" "${3:-$client_log}" || true)
    ((count == $1)) || fail "$count lines, not $1, match: $2"
}

# host_stat HOST NAME: one of the kernel's counters, as nstat names them.
host_stat() {
    on "$1" nstat -asz "$2" | awk -v name="$2" '$1 == name { print $2 }'
}

kernel_needs_tx_checksum_for_gso() {
    ! printf '%s\n' 6.11 "$(uname -r)" | sort -CV
}

# bad_cable LOSE REPEAT DELAY DAMAGE: a and b, joined by relay.c. They compute and
# verify UDP checksums in software.
bad_cable() {
    local host n=0 program
    program=$(hosts_build faults/relay.c)
    for host in a b; do
        host_add "$host"
        hosts_link "$host" eth0 switch "to-$host"
        host_port "$host" switch "to-$host"
        host_addr_add "$host" eth0 "10.77.0.$((++n))/24"
        on "$host" ethtool -K eth0 tx off rx off >/dev/null
    done
    # These kernels would refuse the offload, and the job would warn of that.
    ! kernel_needs_tx_checksum_for_gso || export UCX_USNIC_UD_OFFLOAD=n
    hosts_count
    "$program" to-a to-b "$@" >"$HOSTS_DIR/relay.log" &
    relay=$!
}

# assert_cable_did FAULT...
assert_cable_did() {
    local fault
    kill "$relay"
    wait "$relay"
    cat "$HOSTS_DIR/relay.log"
    for fault in "$@"; do
        grep -q "$fault [1-9]" "$HOSTS_DIR/relay.log" || fail "nothing was $fault"
    done
}
