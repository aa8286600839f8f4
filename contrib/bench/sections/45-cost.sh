# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # the point being measured is lib.sh's
#
# What the engine itself costs, with no I/O and without the UCT layer above it.

section --slow cost "the engine's cost for an 8 B message, send plus receive" usnic_ud
target "engine: a lone 8 B message, ns" "<=" "" 300 "size=8 metric=lone-time"

# It needs no hosts, and the library is the build tree's.
setup_cost() {
    :
}

round_cost() {
    size=8 each_candidate measure_cost
}

# count_instructions COMMAND...
count_instructions() {
    valgrind --tool=callgrind --callgrind-out-file=/dev/null "$@" 2>&1 |
        awk '/Collected/ { print $NF }'
}

measure_cost() {
    local library=${FABRICS_BUILD:-$HOSTS_TOP/_build}/src/ucs_ext/rdg/.libs/librdg.a
    local program kind few many
    program=$(hosts_build "$BENCH_SRC/engine_cost.c" "-I$HOSTS_TOP/src" \
        -fno-strict-aliasing "$library" -lucs) || return

    for kind in lone batched; do
        record "$kind-time" ns "$(taskset -c "${cpus[0]}" "$program" "$kind" 2000000)" ||
            return
        ((round == 1)) || continue
        if ! command -v valgrind >/dev/null; then
            echo "  skipped: counting instructions needs valgrind" >&2
            continue
        fi

        # The difference leaves the start of the program out.
        few=$(count_instructions "$program" "$kind" 10000)
        many=$(count_instructions "$program" "$kind" 30000)
        record "$kind-work" instructions "$(calc "($many - $few) / 20000")" || return
    done
}
