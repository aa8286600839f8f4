#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# In the guest: measures ib_ud and ud_verbs turn by turn, for $1 rounds, and prints
# the medians. These are figures of the emulator; only the ratios say anything.
set -euo pipefail
# shellcheck source=test/verbs/guest.sh
source "$(dirname "$0")/guest.sh"

# Without this, UCX 1.13's ud_verbs drops all that Soft-RoCE delivers over IPv4.
export UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_WARN_UNUSED_ENV_VARS=n

# Prints "TRANSPORT,TEST," and then ucx_perftest's columns.
measure() {
    {
        perftest "$1" rxe0 rxe0 <<END
latency -t tag_lat -s 8 -w 300 -n 3000
rate -t tag_bw -s 8 -w 2000 -n 20000
bandwidth -t tag_bw -s 1048576 -w 3 -n 20
END
        perftest "$1" rxe1 rxe2 <<<'lossy -t tag_bw -s 1048576 -w 1 -n 8'
    } | sed "s/^/$1,/"
}

# median TRANSPORT TEST COLUMN: with the least and the most.
median() {
    grep "^$1,$2," /tmp/results | cut -d, -f "$3" | sort -g | awk '{ value[NR] = $1 } END {
        if (NR > 0) print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2, value[1], value[NR], NR }'
}

# report TEST COLUMN TITLE
report() {
    local ours theirs
    read -ra ours <<<"$(median ib_ud "$1" "$2")"
    read -ra theirs <<<"$(median ud_verbs "$1" "$2")"
    if ((${ours[3]:-0} != rounds || ${theirs[3]:-0} != rounds)); then
        count_fail "$3: a round gave no result"
        return
    fi
    count_pass "$3: ib_ud ${ours[0]} (${ours[1]} to ${ours[2]})," \
        "ud_verbs ${theirs[0]} (${theirs[1]} to ${theirs[2]})," \
        "ratio $(awk "BEGIN { printf \"%.2f\", ${ours[0]} / ${theirs[0]} }")"
}

rounds=$1 order=(ib_ud ud_verbs)
pair_up
pair_netem loss 1%
for ((round = 0; round < rounds; round++)); do
    measure "${order[round % 2]}" || true
    measure "${order[1 - round % 2]}" || true
done | grep --line-buffered -v iterations, | tee /tmp/results

report latency 4 "8 B median latency, us"
report rate 10 "8 B messages per second"
report bandwidth 8 "1 MiB bandwidth, MB/s"
report lossy 8 "1 MiB bandwidth at 1% loss, MB/s"
summarize
