# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # the point being measured is lib.sh's
#
# Load and scale, on the UCT API.

readonly LINK_MBITS=1000 QUEUE_PACKETS=64

# pair_uct PROGRAM ARGS...: of uct/.
pair_uct() {
    local program
    program=$(hosts_build "$BENCH_SRC/uct/$1.c" -luct -lucs) &&
        pair "$program" "$CONTROL_PORT" "${@:2}"
}

# a reaches b through the router r. On a bridge the queued packets would still
# count against the sender's socket, which would hold it back as no switch does.
setup_bottleneck() {
    local host n=0
    host_add r
    on r sysctl -qw net.ipv4.ip_forward=1
    for host in a b; do
        n=$((n + 1))
        host_add "$host"
        hosts_link "$host" eth0 r "to-$host"
        host_addr_add "$host" eth0 "10.77.$n.1/24"
        host_addr_add r "to-$host" "10.77.$n.254/24"
        ip -n "$host" route add default via "10.77.$n.254"
    done
    # The link's timer fires for every frame. On the senders' core that would hold
    # them to the link's rate, and the queue would never fill.
    on r sh -c "printf %x $((1 << cpus[1])) >/sys/class/net/to-a/queues/rx-0/rps_cpus" || true
}

# narrow_link QUEUE_PACKETS: with fresh counters. The peak rate is there for its
# mtu, which cuts GSO batches into frames before they are queued.
narrow_link() {
    tc -n r qdisc del dev to-b root 2>/dev/null || true
    tc -n r qdisc add dev to-b root handle 1: tbf rate "${LINK_MBITS}mbit" burst 32k \
        limit 1m peakrate 100gbit mtu 2000 &&
        tc -n r qdisc add dev to-b parent 1:1 pfifo limit "$1"
}

# queue_count bytes|packets|drops: frames that passed the queue, or did not.
queue_count() {
    tc -n r -s -j qdisc show dev to-b | grep -Po "\"$1\":\K[0-9]+" | sed -n 1p
}

# flows_result NAME
flows_result() {
    awk -v name="$1" '$1 == name { print $2 }' "$HOSTS_DIR/client.log"
}

# run_flows QUEUE_PACKETS MILLISECONDS COUNT TRANSPORTS: sets $dropped, the share
# of frames lost at the queue, and $overhead, the bytes offered to it for each
# byte of payload.
run_flows() {
    narrow_link "$1" && pair_uct flows "${@:2}" || return
    dropped=$(calc "$(queue_count drops) / ($(queue_count drops) + $(queue_count packets))")
    overhead=$(calc "$(queue_count bytes) / (1 - $dropped) / $(flows_result bytes)")
}

section --slow incast "31 senders to one, through 1 Gb/s and a queue of 64 packets" \
    usnic_ud usnic_ud-208k tcp
for name in usnic_ud usnic_ud-208k; do
    where="candidate=$name"
    target "incast, $name: goodput, % of the link" ">=" 80 "" "$where metric=goodput"
    target "incast, $name: Jain's fairness" ">=" 0.9 "" "$where metric=fairness"
    target "incast, $name: resent, %" "<=" 5 "" "$where metric=resent"
done

setup_incast() {
    setup_bottleneck
}

round_incast() {
    size=8192 each_candidate measure_incast
}

# Whatever is offered beyond full frames of payload counts as resent: probes and
# short frames too. A frame of 1514 bytes holds 1440 of ours, or 1448 of TCP's.
measure_incast() {
    local transport=${candidate%%-*} overhead dropped clean=1514/1440
    [[ $transport != tcp ]] || clean=1514/1448
    run_flows "$QUEUE_PACKETS" 1500 31 "$transport" || return
    record goodput "% of link" "$(calc "100 * $(flows_result rate0) / $LINK_MBITS")" &&
        record fairness index "$(flows_result fairness)" &&
        record resent % "$(calc "100 * ($overhead / ($clean) - 1)")" &&
        record dropped % "$(calc "100 * $dropped")"
}

section --slow share "one flow beside a TCP flow, through the same link" usnic_ud tcp
target "beside TCP: our share, % of the link" ">=" 30 "" metric=own
target "beside TCP: its share, % of the link" ">=" 30 "" metric=other

setup_share() {
    setup_bottleneck
    narrow_link "$QUEUE_PACKETS"
}

round_share() {
    size=8192 each_candidate measure_share
}

measure_share() {
    pair_uct flows 1500 1 "${candidate%%-*},tcp" &&
        record own "% of link" "$(calc "100 * $(flows_result rate0) / $LINK_MBITS")" &&
        record other "% of link" "$(calc "100 * $(flows_result rate1) / $LINK_MBITS")"
}

section --slow peers "10,000 idle peers with 128 descriptors (one round)" usnic_ud
target "memory per idle peer, B" "<=" 512 "" metric=peer
target "memory per iface, MiB" "<=" 16 "" metric=iface
# "No more than with one", with room for the timing's noise.
target "progress with 10,000 peers, x one" "<=" 1.2 "" metric=progress-all / metric=progress-one
target "flush with 10,000 peers, x one" "<=" 1.2 "" metric=flush-all / metric=flush-one

round_peers() {
    ((round > 1)) || run_limit=120 each_candidate measure_peers
}

measure_peers() {
    pair_uct peers 10000 "${candidate%%-*}" && record_output
}
