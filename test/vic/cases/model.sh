# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# The model is strict: it notices each mistake of rogue.c, and nothing else.

# shellcheck source=test/vic/lib.sh
source "$HOSTS_CASES/../lib.sh"

# assert_noticed MESSAGE MISTAKE...
assert_noticed() {
    local message=$1 mistake count=0
    shift
    vic_hosts a b
    vic_insert a --stop-ms 1000
    on a "$HOSTS_WRAPPER" "$VIC_BUILD/rogue" none
    assert_vic a 'qps_created == 1 && qps_live == 0 && tx_doorbells == 2 && !violations'

    for mistake in "$@"; do
        on a "$HOSTS_WRAPPER" "$VIC_BUILD/rogue" "$mistake"
        assert_vic a "violations == $((++count)) && qps_live == 0"
        tail -n 1 "$HOSTS_DIR/a.card.report" | grep -Eq "$message" ||
            fail "$mistake was not reported as: $message"
    done
    kill "${vic_pids[a]}"
    ! wait "${vic_pids[a]}" || fail "the model's exit status hides the violations"
}

case_dma_outside_registered_memory() {
    assert_noticed 'DMA outside registered memory' unregistered-buffer \
        past-the-registration deregister-while-running
}

case_ring_overrun() {
    assert_noticed 'ring overrun' send-overrun receive-overrun unmasked-index
}

case_wrong_register_sequence() {
    assert_noticed 'wrong sequence|not for the driver|no queue of this process' \
        program-while-running no-wait-for-stop destroy-while-running \
        read-only-register queue-of-another
}

case_bad_frame() {
    assert_noticed 'end of a frame|not one UDP datagram|not modelled' half-a-frame \
        wrong-length no-checksums
}
