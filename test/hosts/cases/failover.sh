# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# A job between hosts with two links each outlives either link.

# shellcheck source=test/hosts/faults/lib.sh
source "$HOSTS_SRC/faults/lib.sh"

readonly MOVED='WARN.*10.77.0.[12]:[0-9]+ \(eth0\) to 10.77.0.[12]:[0-9]+: .* through eth1 to 10.78.0.[12]:'
readonly MEGABYTES=4000000
log=${HOSTS_DIR:-}/job.log job=''

mark long
mark waits pair_that_leads_nowhere never_heard_names_exclude
mark extended carrier_is_lost one_direction_stops second_link_has_smaller_packets \
    target_computes stopped_peer_is_no_failure slow_device_is_spared \
    settings_bound_the_devices route_by_another_device_is_no_way \
    spare_iface_comes_and_goes async_progress_by_signals dissector_shows_the_search \
    bad_speed_is_refused link_stops_with_a_key link_stops_under_xdp \
    link_stops_over_ipv6 threads_outlive_a_link mpi_job_outlives_either_link bulk_transfer_of_ucp_outlives_either_link

# two_links [MTU]: eth0 at 10.77.0.N, with that MTU, and eth1 at 10.78.0.N.
two_links() {
    local -x HOSTS_FILTER=input
    need_usnic_ud
    hosts_up --mtu "${1:-1500}" a b
    hosts_link a eth1 b eth1
    host_addr_add a eth1 10.78.0.1/24
    host_addr_add b eth1 10.78.0.2/24
    export TRAFFIC_SPARE=eth1
}

# silence DEVICE HOST...: all that they send on it vanishes, ARP included.
silence() {
    local host
    for host in "${@:2}"; do
        on "$host" tc qdisc replace dev "$1" root blackhole 2>/dev/null ||
            on "$host" tc qdisc replace dev "$1" root pfifo limit 0
    done
}

# heal DEVICE HOST...
heal() {
    local host
    for host in "${@:2}"; do
        on "$host" tc qdisc del dev "$1" root
    done
}

# received DEVICE: bytes, at both ends.
received() {
    local file=/sys/class/net/$1/statistics/rx_bytes
    echo $(($(on a cat "$file") + $(on b cat "$file")))
}

has_received() {
    (($(received "$1") >= $2))
}

# carries DEVICE [BYTES]: that much more passes through it.
carries() {
    wait_until 20 has_received "$1" $(($(received "$1") + ${2:-$MEGABYTES}))
}

shows() {
    on a ucx_fabrics_check --json --pid "$client" >"$HOSTS_DIR/report" || true
    grep -Eq "$1" "$HOSTS_DIR/report"
}

# The client has warned, and its data goes over eth1.
has_moved() {
    wait_until 20 grep -Eq "$MOVED" "$client_log"
    carries eth1
    advance 5
}

has_returned() {
    wait_until 20 shows '"failbacks": *[1-9]'
    carries eth0
    advance 5
}

# The hosts tell each other their addresses within the first rounds.
start_linked_job() {
    start_job "$@"
    wait_until 20 shows '"known_addresses": *[1-9]'
}

case_link_stops_and_heals() {
    two_links
    start_linked_job
    silence eth0 a b
    has_moved
    shows '"via": *"eth1"' || fail "--pid does not show the device"
    heal eth0 a b
    has_returned
    stop_job
    assert_logged 1 "$MOVED"
}

case_link_stops_with_a_key() {
    need_encryption
    with_key
    case_link_stops_and_heals
}

# The rings of eth1 take in what the kernel's sockets send there.
case_link_stops_under_xdp() {
    hosts_is_root || skip "XDP needs root"
    pkg-config --exists libxdp libbpf || skip "libxdp or libbpf is not installed"
    two_links
    start_linked_job BACKEND=xdp
    shows '"backend": *"xdp"' || fail "the back end is not xdp"
    ip -n b link set eth0 down
    has_moved
    ip -n b link set eth0 up
    has_returned
    stop_job
}

case_link_stops_over_ipv6() {
    two_links
    ip -n a addr flush dev eth1
    ip -n b addr flush dev eth1
    host_addr_add a eth1 fd00:78::1/64
    host_addr_add b eth1 fd00:78::2/64
    start_linked_job
    silence eth0 a b
    wait_until 20 grep -q 'through eth1 to .fd00:78::2' "$client_log"
    carries eth1
    stop_job
}

# It ends on the second link, whose iface closes first.
case_carrier_is_lost() {
    two_links
    start_linked_job
    ip -n b link set eth0 down
    has_moved
    ip -n b link set eth0 up
    has_returned
    ip -n a link set eth0 down
    carries eth1
    stop_job
}

case_one_direction_stops() {
    two_links
    start_linked_job
    silence eth0 b
    carries eth1
    advance 5
    stop_job
}

case_second_link_has_smaller_packets() {
    two_links 9000
    start_linked_job
    silence eth0 a b
    has_moved
    shows '"path_mtu": *1500' || fail "the packets are not those of eth1"
    heal eth0 a b
    has_returned
    shows '"path_mtu": *9000' || fail "the packets have stayed small"
    stop_job
    assert_logged 1 'WARN|ERROR'
}

# Its async thread moves the connection, and serves the RMA.
case_target_computes() {
    two_links
    start_linked_job
    silence eth0 a b
    kill -USR1 "$server"
    wait_until 20 grep -Eq "$MOVED" "$server_log"
    kill -USR1 "$server"
    has_moved
    stop_job
}

case_stopped_peer_is_no_failure() {
    local pause
    two_links
    start_linked_job
    for pause in 0.01 0.03 0.1 0.3 1; do
        kill -STOP "$server"
        sleep "$pause"
        kill -CONT "$server"
        advance 20
    done
    shows '"device_probes": *[1-9]' || fail "the client did not search"
    shows '"failovers": *0' || fail "the client failed over"
    stop_job
    assert_quiet "$client_log" "$server_log"
    (($(received eth1) < 100000)) || fail "data went over eth1"
}

# toggle_spare LOG PID COUNT: its spare iface closes or opens for the COUNTth time.
toggle_spare() {
    kill -HUP "$2"
    wait_until 20 has_toggled "$1" "$3"
    advance 2
}

has_toggled() {
    (($(grep -c '^spare ' "$1" || true) >= $2))
}

# A connection that has moved keeps the socket of an iface that closes.
case_spare_iface_comes_and_goes() {
    local count
    two_links
    start_linked_job
    for count in 1 2; do
        toggle_spare "$client_log" "$client" "$count"
        toggle_spare "$server_log" "$server" "$count"
    done
    silence eth0 a b
    has_moved
    toggle_spare "$client_log" "$client" 3
    toggle_spare "$server_log" "$server" 3
    carries eth1
    heal eth0 a b
    has_returned
    stop_job
}

case_async_progress_by_signals() {
    two_links
    export TRAFFIC_SIGNALS=y
    start_linked_job
    silence eth0 a b
    has_moved
    heal eth0 a b
    has_returned
    stop_job
}

case_bad_speed_is_refused() {
    two_links
    traffic b "$server_log" FAILOVER_SPEED=101 -- serve "$card" 1
    assert_ends_with 1 "$!"
    assert_logged 1 'FAILOVER_SPEED must be a percentage' "$server_log"
}

case_dissector_shows_the_search() {
    local capture=$HOSTS_DIR/search.pcapng fields
    need dumpcap tshark
    without_key
    two_links
    spawn b dumpcap -q -i eth1 -f udp -c 8 -w "$capture" 2>"$HOSTS_DIR/dumpcap"
    wait_until 20 grep -q '^File:' "$HOSTS_DIR/dumpcap"
    start_linked_job
    silence eth0 a b
    has_moved
    stop_job
    fields=$(tshark -X "lua_script:$HOSTS_TOP/contrib/ucx_fabrics.lua" -r "$capture" \
        -Y 'ucxf.devices.stalled == 1 && !ucxf.malformed' \
        -T fields -e ucxf.devices.ip -e ucxf.devices.port -e ucxf.devices.mtu)
    grep -Eq '^::ffff:10.77.0.[12],::ffff:10.78.0.[12]\s7100,7100\s1500,1500$' <<<"$fields" ||
        fail "the dissector shows no addresses: $fields"
}

# The job waits for eth0, while eth1 carries no more than some probes.
waits_for_eth0() {
    local before
    before=$(received eth1)
    silence eth0 a b
    sleep 1
    (($(received eth1) - before < 20000)) || fail "data went over eth1"
    heal eth0 a b
    advance 5
    stop_job
}

# A bridge has the speed of its fastest port, and a veth always has 10 Gb/s. So
# eth0 becomes a bridge with a second port of 100 Gb/s, which leads nowhere.
make_eth0_fast() {
    local host=$1
    ip -n "$host" addr flush dev eth0
    ip -n "$host" link set eth0 down name port0
    ip -n "$host" tuntap add fast mode tap
    on "$host" ethtool -s fast speed 100000 duplex full
    ip -n "$host" link add eth0 type bridge
    ip -n "$host" link set port0 master eth0 up
    ip -n "$host" link set fast master eth0 up
    ip -n "$host" link set eth0 up
    ip -n "$host" addr add "$(host_addr "$host")/24" dev eth0
    # A tap has a carrier while it is open: TUNSETIFF, with IFF_TAP | IFF_NO_PI.
    spawn "$host" python3 -c 'import fcntl, signal, struct
tap = open("/dev/net/tun", "rb")
fcntl.ioctl(tap, 0x400454CA, struct.pack("16sH22x", b"fast", 0x1002))
signal.pause()'
    wait_until 10 on "$host" grep -qsx 100000 /sys/class/net/eth0/speed
}

case_slow_device_is_spared() {
    [[ -w /dev/net/tun ]] || skip "there is no /dev/net/tun"
    two_links
    make_eth0_fast a
    make_eth0_fast b
    wait_until 10 host_link_is_up a eth0
    wait_until 10 host_link_is_up b eth0
    start_job
    waits_for_eth0

    start_linked_job FAILOVER_SPEED=10
    silence eth0 a b
    has_moved
    stop_job
}

# The route from eth1 to the peer's second address leaves by a third device.
case_route_by_another_device_is_no_way() {
    local before
    two_links
    hosts_link a mgmt b mgmt
    host_addr_add a mgmt 10.79.0.1/24
    host_addr_add b mgmt 10.79.0.2/24
    ip -n a route add 10.78.0.2 via 10.79.0.2
    ip -n b route add 10.78.0.1 via 10.79.0.1
    start_linked_job
    before=$(received mgmt)
    waits_for_eth0
    (($(received mgmt) == before)) || fail "packets went over mgmt"
}

# ---- Through UCP -------------------------------------------------------------

# start_ranks: mpi/rounds.c on a and b, which sends nothing before `go`. mpirun's
# own traffic takes a third link.
start_ranks() {
    need mpirun mpicc
    trap 'grep -v "^round " "$log" || true' EXIT
    rm -f "$HOSTS_DIR/go" "$HOSTS_DIR/stop"
    : >"$log"
    hosts_mpirun a,b --mca oob_tcp_if_include launcher "$@" -- \
        "$(hosts_build mpi/rounds.c)" "$HOSTS_DIR" sleep >>"$log" 2>&1 &
    job=$!
    wait_until 40 has_lines 2 '^rank [0-9]+ is process'
}

three_links() {
    two_links
    hosts_link a launcher b launcher
    host_addr_add a launcher 10.79.0.1/24
    host_addr_add b launcher 10.79.0.2/24
    export UCX_USNIC_UD_EXCLUDE=launcher
}

has_lines() {
    (($(grep -Ec "$2" "$log" || true) >= $1))
}

goes_on() {
    : >"$HOSTS_DIR/go"
    wait_until 20 has_lines $(($(grep -c '^round ' "$log" || true) + 5)) '^round '
}

finish_ranks() {
    : >"$HOSTS_DIR/stop"
    wait "$job" || fail "the job failed"
    assert_logged 2 '^rounds: rank [0-9]+ ok$' "$log"
}

case_mpi_job_outlives_either_link() {
    three_links
    start_ranks -x UCX_USNIC_UD_EXCLUDE
    goes_on
    silence eth0 a b
    goes_on
    wait_until 20 has_lines 2 "$MOVED"
    heal eth0 a b
    silence eth1 a b
    goes_on
    finish_ranks
    assert_logged 2 "$MOVED" "$log"
}

# UCP prefers eth0, which has a carrier and the right subnet.
case_pair_that_leads_nowhere() {
    three_links
    silence eth0 a b
    start_ranks -x UCX_USNIC_UD_EXCLUDE
    goes_on
    wait_until 20 has_lines 1 "$MOVED"
    finish_ranks
}

# Each thread may find another iface's packets. UCP uses both links for them.
case_threads_outlive_a_link() {
    three_links
    need mpirun mpicc
    silence eth0 a b
    hosts_mpirun a,b --mca oob_tcp_if_include launcher -x UCX_USNIC_UD_EXCLUDE -- \
        "$(hosts_build mpi/threads.c)" >"$log" 2>&1 || fail "the job failed: $(<"$log")"
    assert_logged 2 '^threads: rank [01] ok$' "$log"
    has_lines 1 "$MOVED" || fail "no rank failed over"
}

case_settings_bound_the_devices() {
    local setting before
    three_links
    for setting in UCX_NET_DEVICES=eth0 UCX_USNIC_UD_INCLUDE=eth0 \
        UCX_USNIC_UD_EXCLUDE=eth1,launcher; do
        before=$(received eth1)
        start_ranks -x "$setting"
        goes_on
        silence eth0 a b
        sleep 0.6
        heal eth0 a b
        goes_on
        finish_ranks
        (($(received eth1) == before)) || fail "eth1 was used despite $setting"
    done

    start_job FAILOVER=n
    waits_for_eth0
}

# UCP spreads large messages over both links, so each device carries packets for
# two ifaces.
case_bulk_transfer_of_ucp_outlives_either_link() {
    local device other
    three_links
    for device in eth0 eth1; do
        other=eth$((1 - ${device#eth}))
        # So that the transfer outlasts the script's steps
        on a tc qdisc replace dev eth0 root tbf rate 100mbit burst 128k limit 1m
        on a tc qdisc replace dev eth1 root tbf rate 100mbit burst 128k limit 1m
        UCX_USNIC_UD_EXCLUDE=launcher hosts_mpirun a,b --mca oob_tcp_if_include launcher \
            -x UCX_USNIC_UD_EXCLUDE -- "$(hosts_build mpi/stream.c)" 64 >"$log" 2>&1 &
        job=$!
        carries "$device"
        silence "$device" a b
        carries "$other"
        wait "$job" || fail "the job failed: $(<"$log")"
        cat "$log"
        grep -q "WARN.*($device) .* through $other" "$log" || fail "no rank failed over"
        heal "$device" a b
    done
}

case_never_heard_names_exclude() {
    two_links
    start_server
    silence eth0 a b
    start_client send TIMEOUT=1s
    assert_ends_with 1 "$client"
    assert_logged 1 'never heard.*UCX_USNIC_UD_EXCLUDE'
}
