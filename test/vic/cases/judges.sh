# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# Code that we did not write judges the model and our driver: Cisco's driver, and
# the kernel's UDP.

# shellcheck source=test/vic/lib.sh
source "$HOSTS_CASES/../lib.sh"

# cisco_pingpong PROVIDER_OF_A PROVIDER_OF_B ARGS...: every byte is checked.
cisco_pingpong() {
    local log=$HOSTS_DIR/pingpong.log server
    local command=("LD_LIBRARY_PATH=$VIC_LIBFABRIC/lib"
        "LD_PRELOAD=$VIC_BUILD/.libs/libvic_shim.so" fi_pingpong -e dgram -c "${@:3}")
    spawn a "${command[@]}" -p "$1" >"$log.server" 2>&1
    server=$!
    wait_until 10 host_listens_or_ended a 47592 "$server"
    on b "${command[@]}" -p "$2" "$(host_addr a)" 2>&1 | tee "$log"
    wait "$server" || fail "the server failed: $(<"$log.server")"
    ! grep -Ei 'error|fail|corrupt' "$log" "$log.server" || fail "it complained"
}

need_cisco_driver() {
    need fi_pingpong
    [[ -f $VIC_LIBFABRIC/lib/libfabric.so.1 ]] ||
        skip "no libfabric with Cisco's driver in $VIC_LIBFABRIC; see run.sh --help"
}

case_cisco_driver_at_every_size() {
    need_cisco_driver
    vic_hosts --mtu 9000 a b
    vic_insert a
    vic_insert b
    cisco_pingpong usnic usnic -I 10 -S all
    grep -q '^8k ' "$HOSTS_DIR/pingpong.log" || fail "it did not reach 8 KiB"
    assert_vic a 'rx_frames >= 27 * 10 && tx_frames >= 27 * 10'
    vic_remove a
    vic_remove b
}

# The kernel drops a frame with a wrong header or checksum. The run is long enough
# for the colour of the completions to change twice.
case_cisco_driver_to_kernel_udp() {
    need_cisco_driver
    vic_hosts a b
    vic_insert a
    cisco_pingpong usnic udp -I 4200 -S 1024
    assert_vic a 'rx_frames >= 4200 && wq_wraps && rq_wraps && cq_wraps >= 4'
    vic_remove a
}

# With no setting, a takes its card and b the kernel, which checks a's frames.
case_our_driver_to_kernel_udp() {
    vic_hosts a b
    vic_insert a
    vic_keep_logs
    run_job a,b 2 messages
    assert_logged a 1 'usnic_ud/eth0: .*vic.*usnic_1, firmware 4.1\(model\), link up.*subnet 10.77.0.1/24, 4 VFs of 5 QPs'
    assert_logged b 0 'usnic_1'
    assert_bypassed a $((5 * MIB))
    on b nstat -asz UdpInCsumErrors IpInHdrErrors | awk '$2 > 0 && NR > 1 { exit 1 }' ||
        fail "the kernel of b found bad frames"
    vic_finish
}
