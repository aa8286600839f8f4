# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# What the cases and the benchmark do in vm.sh's guest.

# shellcheck source=test/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
# shellcheck source=test/hosts/lib.sh
source "$FABRICS_TOP/test/hosts/lib.sh"

[[ ${FABRICS_IN_VM:-} ]] || die "this changes the network, so only vm.sh's guest runs it"

# Adds rxe1 and rxe2 at the ends of a veth pair. Packets from rxe0 to itself never
# reach a network device, so only this link can lose any. Both ends are in one
# namespace, since Soft-RoCE sends from no other.
pair_up() {
    local n
    modprobe -a veth sch_netem
    ip link add veth1 address 02:00:00:00:00:01 mtu 9000 type veth \
        peer name veth2 address 02:00:00:00:00:02 mtu 9000
    for n in 1 2; do
        echo 1 >"/proc/sys/net/ipv4/conf/veth$n/accept_local"
        ip -batch - <<END
address add 198.51.100.$n/24 dev veth$n
link set veth$n up
neighbour add 198.51.100.$((3 - n)) lladdr 02:00:00:00:00:0$((3 - n)) dev veth$n
END
    done
    for n in 1 2; do
        rdma link add "rxe$n" type rxe netdev "veth$n"
    done
}

pair_down() {
    [[ ! -e /sys/class/net/veth1 ]] || ip link delete veth1
}

# pair_netem OPTION...: in both directions.
pair_netem() {
    tc qdisc replace dev veth1 root netem limit 10000 "$@"
    tc qdisc replace dev veth2 root netem limit 10000 "$@"
}

pair_dropped() {
    tc -s qdisc show | awk '/dropped/ { sum += $7 } END { print sum + 0 }'
}

# received DEVICE: how many packets it has taken so far.
received() {
    cat "/sys/class/infiniband/$1/ports/1/hw_counters/rcvd_pkts"
}

perftest_listens_or_ended() {
    grep -q ':3419 0*:0000 0A' /proc/net/tcp || ! kill -0 "$1" 2>/dev/null
}

# perftest TRANSPORT SERVER_DEVICE CLIENT_DEVICE [ARGS]...: runs the tests on stdin,
# a name and ucx_perftest's options on each line, and prints a line of CSV for each.
perftest() {
    local command=(timeout "${PERFTEST_LIMIT:-150}" ucx_fabrics_run ucx_perftest
        -b /tmp/batch -f -v "${@:4}")
    local -x UCX_TLS=$1
    local server status=0
    cat >/tmp/batch
    UCX_NET_DEVICES=$2:1 taskset -c 0 "${command[@]}" >/tmp/server.log 2>&1 &
    server=$!
    until perftest_listens_or_ended "$server"; do
        sleep 0.2
    done
    UCX_NET_DEVICES=$3:1 taskset -c 1 "${command[@]}" 127.0.0.1 2>&1 || status=$?
    ((status == 0)) || kill "$server" 2>/dev/null || true
    wait "$server" || status=$?
    grep 'UCX  *[A-Z]' /tmp/server.log || true
    return "$status"
}
