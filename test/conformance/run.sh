#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# usage: contrib/test.sh conformance [OPTION]...
#
# Builds UCX's own gtest suite, and runs it over our components on a host made of
# namespaces: once on a clean network, and once with 2% of the packets lost.
#   --tl NAME        usnic_ud, ib_ud or sockcm (all three); tcp checks the runner
#   --filter FILTER  a gtest filter, as in '*test_ucp_wakeup*:*amo*-*stress*'
#   --ci             one variant of each quick test; a third of those with loss
#   --loss PERCENT   only one pass, with this loss; 0 for none
#   --limit SECONDS  after which a test counts as hung (120)
#   --list           print the names of the tests, and run none
#   --verbose        print all that the tests print
#
# FABRICS_CONFORMANCE is where the suite is built (_build/conformance); checkouts
# may share it. TEST_SEED repeats a run. UCX_* variables reach the tests.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=test/lib.sh
source "$here/../lib.sh"
# shellcheck source=test/hosts/lib.sh
source "$here/../hosts/lib.sh"

declare -rA MODULES=([usnic_ud]=usnic [ib_ud]=ibud [sockcm]=sockcm [tcp]='')
suite_dir=$(realpath -m "${FABRICS_CONFORMANCE:-$FABRICS_BUILD/conformance}")

# run_inside NAME LOSS DRIVER_OPTION...: both ends of a test are in one process,
# so its packets cross loopback, whichever device they are addressed to.
run_inside() {
    local name=$1 loss=$2 protocol=udp share
    [[ $name != tcp && $name != sockcm ]] || protocol=tcp
    share=$(awk -v percent="$loss" 'BEGIN { printf "%.0f", percent * 1000 }')
    hosts_init
    hosts_up --no-counters a b
    ip -n a link set lo mtu 1500
    on a nft -f - <<END
table inet conformance {
    counter seen {}
    counter lost {}
    chain packets {
        type filter hook input priority 0
        meta l4proto $protocol counter name seen \
            numgen random mod 100000 < $share counter name lost drop
    }
}
END
    on a python3 -u "$here/driver.py" --name "$name" --loss "$loss" "${@:3}" \
        -- ucx_fabrics_run "$suite_dir/gtest"
}

is_installed() {
    [[ ! ${MODULES[$1]} ]] ||
        compgen -G "$FABRICS_PREFIX/lib*/ucx-fabrics/*/libuct_${MODULES[$1]}.so.0" >/dev/null
}

run_name() {
    local name=$1 loss
    for loss in "${losses[@]}"; do
        # The handshake runs over TCP, which hides a loss from it.
        [[ $name != sockcm || $loss == "${losses[0]}" ]] || continue
        echo "== $name, $loss% loss"
        count_command "$name" hosts_sandbox 0 "$here/run.sh" --inside "$name" "$loss" \
            "${options[@]}"
    done
}

names=() losses=(0 2) options=()
while (($#)); do
    [[ ! $1 =~ ^--(tl|filter|loss|limit)$ || ${2:-} ]] || die "$1 needs a value; see --help"
    case $1 in
    --inside) run_inside "${@:2}"; exit 0 ;;
    --tl)
        [[ -v MODULES[$2] ]] || die "--tl takes one of: ${!MODULES[*]}"
        is_installed "$2" || die "$2 is not installed in $FABRICS_PREFIX"
        names+=("$2") && shift
        ;;
    --loss)
        [[ $2 =~ ^[0-9]{1,2}(\.[0-9]+)?$ ]] || die "--loss takes a percentage below 100"
        losses=("$2") && shift
        ;;
    --limit)
        [[ $2 =~ ^[1-9][0-9]*$ ]] || die "--limit takes a number of seconds"
        options+=("--limit=$2") && shift
        ;;
    --filter) options+=("--filter=$2") && shift ;;
    --ci) options+=(--ci) ;;
    --list) options+=(--list) losses=(0) ;;
    --verbose | -v) options+=(--verbose) ;;
    --help | -h) print_usage && exit 0 ;;
    *) die "unknown option $1; see --help" ;;
    esac
    shift
done
((${#names[@]})) || names=(usnic_ud ib_ud sockcm)

reason=$(hosts_available 2>&1) && unavailable='' || unavailable="cannot make namespaces: $reason"
export TEST_SEED=${TEST_SEED:-$RANDOM}
echo "TEST_SEED=$TEST_SEED"
if quietly python3 "$here/selftest.py"; then
    count_pass "the runner tells passes from skips, failures, crashes and hangs"
else
    count_fail "the runner's own test"
fi
built=''
for name in "${names[@]}"; do
    if [[ $unavailable ]]; then
        count_skip "$name" "$unavailable"
    elif ! is_installed "$name"; then
        count_skip "$name" "its module was not built"
    else
        if [[ ! $built ]]; then
            echo "building UCX's tests in $suite_dir"
            quietly "$here/build.sh" "$FABRICS_BUILD" "$suite_dir" || die "the build failed"
            built=1
        fi
        run_name "$name"
    fi
done
echo "== conformance"
summarize
