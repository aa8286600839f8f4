# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# ECN and the traffic class on the real kernel. sharing.sh has the cases that
# measure rates.

mark long ecn_ends_where_its_packets_are_dropped_over_ipv6 ecn_marks_cut_the_rate_over_xdp

# run_stream MEBIBYTES: from a to b, with the counters in the job's log.
run_stream() {
    local program
    need_usnic_ud
    need mpirun mpicc
    program=$(hosts_build mpi/stream.c)
    UCX_USNIC_UD_STATS="exit" assert_ranks_ok 2 hosts_mpirun a,b "$program" "$1"
    assert_carried $(($1 << 20))
}

# job_counter KEY: its sum over the interfaces of the last job.
job_counter() {
    awk -v key="$1=" '/ usnic_ud eth0 .*: backend=/ {
            for (i = 1; i <= NF; i++)
                if (index($i, key) == 1) sum += substr($i, length(key) + 1)
        }
        END { print sum + 0 }' "$HOSTS_DIR/job.log"
}

# assert_counter KEY OPERATOR NUMBER
assert_counter() {
    local value
    value=$(job_counter "$1")
    echo "$1=$value"
    test "$value" "$2" "$3" || fail "$1 is $value, and should be $2 $3"
}

# The network marks one packet in 50.
assert_marks_cut_the_rate() {
    host_filter b mark 5 "meta l4proto udp numgen inc mod 50 0 ip ecn set ce"
    run_stream 256
    assert_counter rx_marks -gt 0
    assert_counter tx_marks -gt 0
    assert_counter cuts_ecn -gt 0
    assert_counter ecn_failures -eq 0
}

case_ecn_marks_cut_the_rate() {
    hosts_up a b
    assert_marks_cut_the_rate
}

case_ecn_marks_cut_the_rate_over_xdp() {
    hosts_is_root || skip "XDP needs root"
    pkg-config --exists libxdp libbpf || skip "libxdp or libbpf is not installed"
    export HOSTS_FILTER=switch UCX_USNIC_UD_BACKEND=xdp
    hosts_up --switch a b
    assert_marks_cut_the_rate
    grep -q backend=xdp "$HOSTS_DIR/job.log" || fail "the job did not use xdp"
}

case_ecn_ends_where_the_bits_are_cleared() {
    hosts_up a b
    host_filter b clear 5 "ip ecn set not-ect"
    run_stream 16
    assert_counter ecn_failures -gt 0
}

case_ecn_ends_where_its_packets_are_dropped() {
    hosts_up a b
    host_drop b "ip ecn != not-ect"
    run_stream 16
    assert_counter ecn_failures -gt 0
}

case_ecn_ends_where_its_packets_are_dropped_over_ipv6() {
    hosts_up --ipv6 a b
    host_drop b "ip6 ecn != not-ect"
    run_stream 16
    assert_counter ecn_failures -gt 0
}

case_ecn_can_be_turned_off() {
    hosts_up a b
    host_drop b "ip ecn != not-ect"
    UCX_USNIC_UD_ECN=n run_stream 8
    (($(host_counter b dropped packets) == 0)) || fail "packets were marked as ECN-capable"
}

# DSCP 26 is AF31. The ECN bits in the setting are ours to choose, and are ignored.
case_traffic_class_is_on_every_packet() {
    hosts_up a b
    host_drop a "meta l4proto udp ip dscp != 26"
    host_drop b "meta l4proto udp ip dscp != 26"
    UCX_USNIC_UD_TRAFFIC_CLASS=107 run_stream 8
    (($(hosts_counter dropped packets) == 0)) || fail "some packets had another DSCP"
    assert_counter rx_marks -eq 0
}
