#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# usage: contrib/test.sh fabric [--ci] [--list] [PATTERN]...
#        contrib/test.sh fabric --trace 'FIELD=NUMBER...'
#        contrib/test.sh fabric --plots
#
# Runs the engine inside ns-3, alone and beside ns-3's TCP, and holds it to the
# bounds in docs/fabric.md. Time is simulated, so the figures repeat exactly.
# A PATTERN is a part of a case's name. --ci leaves out the long cases.
# TEST_SEED (default 1) gives other drawn cases.
#
# --trace runs one scenario (test/fabric/scenario.h has the fields), and prints
# lines of: milliseconds, our Gb/s, TCP's Gb/s, and the wait in the switch in
# microseconds. --plots draws docs/plots/fabric-*.svg anew.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=test/lib.sh
source "$here/../lib.sh"

readonly directory=$FABRICS_BUILD/fabric program=$FABRICS_BUILD/fabric/fabric

# In the main tree, since its flags hold relative paths.
build() {
    mkdir -p "$directory"
    quietly tree_make "$FABRICS_BUILD" src/ucs_ext/rdg/librdg.la
    quietly tree_make "$FABRICS_BUILD" -f "$here/suite.mk" "HERE=$here" \
        "CPPFLAGS=-I. $(tree_variable "$FABRICS_BUILD" AM_CPPFLAGS)" \
        "LDFLAGS=$(tree_variable "$FABRICS_BUILD" AM_LDFLAGS)"
}

# plot NAME TITLE SCENARIO
plot() {
    "$program" --trace "$3" >"$directory/$1.dat"
    gnuplot -e "data='$directory/$1.dat'; heading='$2'" "$here/trace.gp" \
        >"$FABRICS_TOP/docs/plots/fabric-$1.svg"
}

draw_plots() {
    plot incast "Eight senders join one by one (10 Gb/s, 100 us, queue of 800 us)" \
        "senders=8 rtt=100 stagger=8000 warm_up=0 time=80000"
    plot reno "Reno joins at 20 ms (10 Gb/s, 50 us, queue of 160 us)" \
        "reno=1 queue=200 late=-20000 warm_up=0 time=150000"
}

# matches NAME PATTERN...
matches() {
    local name=$1 pattern
    shift
    (($#)) || return 0
    for pattern in "$@"; do
        [[ $name != *"$pattern"* ]] || return 0
    done
    return 1
}

run_cases() {
    local name
    # shellcheck disable=SC2016  # the inner shell expands them
    printf '%s\n' "$@" | xargs -P "$FABRICS_JOBS" -I{} sh -c \
        '"$1" "$2" >"$3/$(echo "$2" | tr / -).log" 2>&1 || true' \
        sh "$program" {} "$directory"
    for name in "$@"; do
        cat "$directory/${name//\//-}.log"
        case $(head -c 4 "$directory/${name//\//-}.log") in
        'ok  ') passed=$((passed + 1)) ;;
        FAIL) failed=$((failed + 1)) ;;
        *) count_fail "$name ended early" ;;
        esac
    done
}

mode=run part=all
while [[ ${1:-} == -* ]]; do
    case $1 in
    --ci) part=ci ;;
    --list | --trace | --plots) mode=${1#--} ;;
    --help | -h) print_usage && exit 0 ;;
    *) die "unknown option $1; see --help" ;;
    esac
    shift
done

set_up fabric
if ! pkg-config --exists ns3-internet; then
    count_skip fabric "ns-3 is not installed (Debian's libns3-dev)"
    summarize
    exit
fi

build
case $mode in
trace) "$program" --trace "$*" ;;&
plots) draw_plots ;;&
trace | plots) summarize && exit ;;
esac

names=()
while read -r name length scenario; do
    if [[ $part == all || $length == ci ]] && matches "$name" "$@"; then
        names+=("$name")
        [[ $mode != list ]] || echo "$name ($length): $scenario"
    fi
done < <("$program")
((${#names[@]})) || die "no case matches '$*'; see --list"
[[ $mode != list ]] || { summarize && exit; }

echo "TEST_SEED=${TEST_SEED:-1}"
run_cases "${names[@]}"
summarize
