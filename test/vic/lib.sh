# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# Hosts with a model of a VIC, on top of test/hosts/lib.sh.
#
#   vic_hosts a b                  # as hosts_up
#   vic_insert a --vfs 2           # options of the model
#   hosts_perftest a b -t tag_lat
#   assert_vic a 'tx_frames > 1000'
#   vic_finish

VIC_BUILD=$FABRICS_BUILD/test/vic_model
export HOSTS_WRAPPER=$HOSTS_TOP/test/vic/with_shim.sh
declare -gA vic_pids=()
# shellcheck disable=SC2034  # the cases read it
MIB=1048576

# The switch hands each host single frames with their checksums, as a cable does.
vic_hosts() {
    local host
    hosts_up "$@"
    hosts_offloads off
    # shellcheck disable=SC2154  # hosts_up sets it
    for host in "${hosts_all[@]}"; do
        ethtool -K "to-$host" tx off >/dev/null
    done
}

# vic_insert HOST [OPTION]...: makes eth0 a VIC. Only HOST sees its /sys/class.
vic_insert() {
    local host=$1 class=$HOSTS_DIR/$1.class
    shift
    mkdir -p "$class/net"
    on "$host" mount --bind /sys/class/net "$class/net"
    on "$host" mount --rbind "$class" /sys/class
    rm -f "$HOSTS_DIR/$host.vic"
    spawn "$host" "$VIC_BUILD/vic_model" "$@" eth0 "$HOSTS_DIR/$host.vic" \
        2>"$HOSTS_DIR/$host.card.report"
    vic_pids[$host]=$!
    wait_until 10 test -f "$HOSTS_DIR/$host.vic"
    trap 'cat "$HOSTS_DIR"/*.report' EXIT
}

# vic_is HOST EXPRESSION: arithmetic on the counters of test/vic_model/model.h.
vic_is() {
    local name value
    while read -r name value; do
        local "$name=$value"
    done <"$HOSTS_DIR/$1.vic"
    (($2))
}

# The counters are written every few milliseconds, so this waits a little.
assert_vic() {
    (wait_until 3 vic_is "$@") || fail "$(paste -s -d ' ' "$HOSTS_DIR/$1.vic")"
}

# vic_remove HOST: fails the case if a driver broke one of the card's rules.
vic_remove() {
    kill "${vic_pids[$1]}"
    wait "${vic_pids[$1]}" || fail "the card of $1 reports a violation"
    unset "vic_pids[$1]"
    echo "card of $1: $(grep -v ' 0$' "$HOSTS_DIR/$1.vic" | paste -s -d ' ')"
}

# Ends a case of our driver, which must have given everything back.
vic_finish() {
    local host
    for host in "${!vic_pids[@]}"; do
        assert_vic "$host" 'qps_live == 0 && leaked == 0'
        vic_remove "$host"
    done
}

kernel_sent() {
    on "$1" nstat -asz UdpOutDatagrams | awk 'NR == 2 { print $2 }'
}

# assert_bypassed HOST BYTES: the rings carried that much each way, and the
# kernel sent little beside them, such as the packets that start ARP.
assert_bypassed() {
    local sent
    sent=$(kernel_sent "$1")
    echo "the kernel of $1 sent $sent datagrams"
    assert_vic "$1" "tx_bytes >= $2 && rx_bytes >= $2 && $sent < 100 + tx_frames / 20"
}

# send_stray FROM TO BYTES: a datagram of zeros, to the only queue pair of TO.
send_stray() {
    local port
    port=$(ls "$HOSTS_DIR/$2.class"/infiniband_verbs/*/device/infiniband/*/qpn)
    on "$1" bash -c "dd if=/dev/zero bs=$3 count=1 status=none \
        >/dev/udp/$(host_addr "$2")/$port"
}

# vic_pair [OPTION]...: hosts a and b with a card each, which ranks must use.
vic_pair() {
    vic_hosts --mtu "${VIC_MTU:-1500}" a b
    vic_insert a "$@"
    vic_insert b "$@"
    export UCX_USNIC_UD_BACKEND=vic
}

# ---- UCX's log ---------------------------------------------------------------

# Sends it to a file for each host, for cases that expect warnings. Only on stderr
# does UCX write each line at once; with_shim.sh does the rest.
vic_keep_logs() {
    export UCX_LOG_LEVEL=diag UCX_LOG_FILE=stderr
}

# logged HOST COUNT PATTERN: exactly so many lines match.
logged() {
    (($(grep -Ec "$3" "$HOSTS_DIR/$1.report" || true) == $2))
}

assert_logged() {
    wait_until 15 logged "$@"
}

# open_worker HOST [VAR=VALUE]...: prints what UCX says as it opens eth0.
open_worker() {
    on "$@" UCX_TLS=usnic_ud UCX_NET_DEVICES=eth0 UCX_LOG_FILE= UCX_LOG_LEVEL=diag \
        "$HOSTS_WRAPPER" ucx_info -w -u t 2>&1 || true
}

# assert_refused PATTERN HOST [VAR=VALUE]...: one error of ours, with the cause.
assert_refused() {
    local said
    said=$(open_worker "${@:2}" UCX_USNIC_UD_BACKEND=vic | grep -E 'UCX +(WARN|ERROR)')
    echo "$said"
    [[ $(grep -c usnic_ud <<<"$said") == 1 && $said =~ ERROR.*$1 ]] ||
        fail "not one error like: $1"
}

# ---- Jobs --------------------------------------------------------------------

# job_start HOSTS RANKS: a job that checks every byte, and runs until job_end.
job_start() {
    local program
    need mpirun mpicc
    program=$(hosts_build "$HOSTS_TOP/test/vic/mpi/until_told.c")
    touch "$HOSTS_DIR/rounds"
    assert_ranks_ok "$2" hosts_mpirun "$1" "$program" "$HOSTS_DIR"/{rounds,stop} &
    job_pid=$!
    assert_job_advances
}

job_reached() {
    (($(stat -c %s "$HOSTS_DIR/rounds") >= $1))
}

assert_job_advances() {
    wait_until 30 job_reached $(($(stat -c %s "$HOSTS_DIR/rounds") + 12))
}

# assert_job_uses_rings HOST: from now on.
assert_job_uses_rings() {
    local sent received
    sent=$(sed -n 's/^tx_bytes //p' "$HOSTS_DIR/$1.vic")
    received=$(sed -n 's/^rx_bytes //p' "$HOSTS_DIR/$1.vic")
    assert_job_advances
    assert_vic "$1" "tx_bytes > $sent + 400000 && rx_bytes > $received + 400000"
}

job_end() {
    touch "$HOSTS_DIR/stop"
    wait "$job_pid"
}
