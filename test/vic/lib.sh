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

# The switch hands each host single frames with their checksums, as a cable does.
vic_hosts() {
    local host
    hosts_up "$@"
    hosts_offloads off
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
        2>"$HOSTS_DIR/$host.violations"
    vic_pids[$host]=$!
    wait_until 10 test -f "$HOSTS_DIR/$host.vic"
    trap 'cat "$HOSTS_DIR"/*.violations' EXIT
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

# assert_bypassed HOST BYTES: the rings carried that much each way, and the
# kernel sent little beside them, such as the packets that start ARP.
assert_bypassed() {
    local sent
    sent=$(on "$1" nstat -asz UdpOutDatagrams | awk 'NR == 2 { print $2 }')
    echo "the kernel of $1 sent $sent datagrams"
    assert_vic "$1" "tx_bytes >= $2 && rx_bytes >= $2 && $sent < 100 + tx_frames / 20"
}
