# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2034  # bench.sh reads the declarations
#
# What contrib/bench.sh's sections are made of. A new one is a file in sections/:
#
#   section hello "one line about it" usnic_ud tcp      # and its candidates
#   target "8 B rate, x tcp" ">=" 15 25 "size=8 metric=rate" / candidate=tcp
#   setup_hello() { ...; }    # optional; the default is hosts a and b
#   round_hello() { each_point "8 4096" measure_hello; }
#   measure_hello() {         # $candidate and $size are set
#       pair "$(hosts_build "$BENCH_SRC/hello.c")" || return
#       record rate M/s "$(<"$HOSTS_DIR/client.log")"
#   }
#
# Each section has a sandbox of its own, with all of test/hosts/lib.sh. The
# tables and plots follow from what it records. candidates.sh has the programs.

BENCH_SRC=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/hosts/lib.sh
source "$BENCH_SRC/../../test/hosts/lib.sh"
# shellcheck source=contrib/bench/candidates.sh
source "$BENCH_SRC/candidates.sh"

readonly SAMPLE_FIELDS=section,round,candidate,mtu,loss,offloads,size,metric,unit,value
readonly CONTROL_PORT=13337 # The programs meet here, by TCP, and lose nothing

# The options
quick='' rounds='' only_candidates='' real_hosts='' address=''
out=$HOSTS_TOP/_bench
declare -A chosen=()
read -ra cpus <<<"${BENCH_CPUS:-$(hosts_cpu 0) $(hosts_cpu 1)}"

sections=() quick_sections=()
declare -A section_text=() section_candidates=() section_targets=()

# The point being measured
section='' round=0 candidate='' mtu=1500 loss=0 offloads=on size=0
declare -A given_up=()
ours_failed=0

# ---- Declarations ------------------------------------------------------------

# section [--slow] NAME TEXT CANDIDATE...: --quick leaves the slow ones out.
section() {
    if [[ $1 == --slow ]]; then
        shift
    else
        quick_sections+=("$1")
    fi
    sections+=("$1")
    section_text[$1]=$2
    section_candidates[$1]=${*:3}
}

# target TEXT "<="|">=" MUST AIM POINT [/|- REFERENCE]: for the last section.
# POINT is FIELD=VALUE words, on top of usnic_ud and a clean link; the worst of
# the points that match is judged. REFERENCE says where the point to compare with
# differs. MUST or AIM may be "".
target() {
    local IFS=$'\t'
    section_targets[${sections[-1]}]+="${sections[-1]}$IFS$*"$'\n'
}

load_sections() {
    local file
    for file in "$BENCH_SRC"/sections/*.sh; do
        # shellcheck source=/dev/null
        source "$file"
    done
}

# quick_or QUICK FULL
quick_or() {
    if [[ $quick ]]; then echo "$1"; else echo "$2"; fi
}

calc() {
    awk "BEGIN { printf \"%.10g\", ($*) }"
}

# ---- Hosts -------------------------------------------------------------------

passed_settings() {
    env | grep -E '^(UCX|OMPI|PRTE|FI)_' || true
}

# Replaces the functions by which test/hosts/lib.sh reaches a and b.
# shellcheck disable=SC2317  # they are called from there
use_real_hosts() {
    declare -gA host_names=([a]=${real_hosts%,*} [b]=${real_hosts#*,})
    on() {
        local ssh settings
        read -ra ssh <<<"${BENCH_SSH:-ssh -n -oBatchMode=yes}"
        mapfile -t settings < <(passed_settings)
        "${ssh[@]}" "${host_names[$1]}" \
            "$(printf '%q ' env "PATH=$PATH" "${settings[@]}" "${@:2}")"
    }
    spawn() { on "$@" & }
    hosts_launch() { on "$@"; }
    host_addr() { echo "$address"; }

    local host device
    for host in a b; do
        on "$host" test -d "$out/bin" -a -x "$FABRICS_PREFIX/bin/ucx_fabrics_run" ||
            die "${host_names[$host]} must let us in, and see $out and $FABRICS_PREFIX"
    done
    [[ $address ]] ||
        address=$(on b getent ahostsv4 "${host_names[a]#*@}" | awk '{ print $1; exit }') ||
        die "${host_names[b]} cannot resolve ${host_names[a]}; give --address"
    device=$(on b ip -o route get "$address" | grep -Po ' dev \K\S+')
    mtu=$(on b cat "/sys/class/net/$device/mtu")
    HOSTS_DIR=$out/bin
}

# set_link MTU LOSS OFFLOADS: fails where the link is not ours to change.
set_link() {
    if [[ $real_hosts ]]; then
        [[ "$1 $2 $3" != "1500 0 on" ]] || return 0
        ((round > 1)) || echo "  skipped on real hosts: MTU $1, $2% loss, offloads $3" >&2
        return 1
    fi
    local spared="th sport != $CONTROL_PORT th dport != $CONTROL_PORT"
    [[ $1 == "$mtu" ]] || hosts_mtu "$1" || die "cannot set MTU $1"
    [[ $2 == "$loss" ]] || hosts_loss "$2" tcp,udp "$spared" || die "cannot set $2% loss"
    [[ $3 == "$offloads" ]] || hosts_offloads "$3" || die "cannot turn offloads $3"
    mtu=$1 loss=$2 offloads=$3
}

# ---- Loops -------------------------------------------------------------------

# each_link MTUS LOSSES OFFLOADS COMMAND...
each_link() {
    local m l
    for m in ${chosen[mtus]:-$1}; do
        for l in ${chosen[losses]:-$2}; do
            if set_link "$m" "$l" "$3"; then
                "${@:4}"
            fi
        done
    done
}

# each_size SIZES COMMAND...: each_candidate at each of the sizes.
each_size() {
    for size in ${chosen[sizes]:-$1}; do
        each_candidate "${@:2}"
    done
}

# each_point SIZES COMMAND...: each_size on a clean link.
each_point() {
    each_link 1500 0 on each_size "$@"
}

# each_candidate COMMAND...: another one goes first in each round.
each_candidate() {
    local names i
    read -ra names <<<"${section_candidates[$section]}"
    for i in "${!names[@]}"; do
        candidate=${names[(i + round) % ${#names[@]}]}
        if [[ ! $only_candidates || "$only_candidates " == *" $candidate "* ]]; then
            attempt "$@"
        fi
    done
}

# attempt COMMAND...: a failure is recorded, and that point is not tried again.
attempt() {
    local point="$candidate, $size B, MTU $mtu, $loss% loss, offloads $offloads: $*"
    [[ ! -v given_up[$point] ]] || return 0
    [[ ! -t 2 ]] || printf '\r\e[K  round %d/%d: %.60s' "$round" "$rounds" "$point" >&2
    rm -f "$HOSTS_DIR"/{client,server}.log
    ! "$@" || return 0

    given_up[$point]=1
    [[ $candidate != usnic_ud* && $candidate != sockcm ]] || ours_failed=1
    record failed runs 1
    printf '  failed: %s (see failures.log)\n' "$point" >&2
    {
        echo "== $section, round $round: $point"
        tail -n 20 "$HOSTS_DIR"/{client,server}.log 2>/dev/null || true
    } >>"$out/failures.log"
}

# record METRIC UNIT VALUE: one sample of the point being measured.
record() {
    [[ $3 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]] || return
    echo "$section,$round,$candidate,$mtu,$loss,$offloads,$size,$1,$2,$3" \
        >>"$out/samples.csv"
}

# record_output: the client's lines "result SIZE METRIC UNIT VALUE".
record_output() {
    local size metric unit value status=1
    while read -r _ size metric unit value; do
        record "$metric" "$unit" "$value" || return
        status=0
    done < <(grep '^result ' "$HOSTS_DIR/client.log")
    return "$status"
}

run_section() {
    section=$1
    if [[ $real_hosts ]]; then
        ! declare -F "setup_$section" >/dev/null || {
            echo "  skipped on real hosts: it needs a network of its own" >&2
            return
        }
        use_real_hosts
    else
        hosts_init
        if declare -F "setup_$section" >/dev/null; then
            "setup_$section"
        else
            hosts_up --no-counters a b
        fi
    fi
    printf %s "${section_targets[$section]:-}" | sed "s/^/$mtu\t/" >>"$out/targets.tsv"
    for ((round = 1; round <= rounds; round++)); do
        [[ -t 2 ]] || echo "  round $round/$rounds" >&2
        "round_$section"
    done
    [[ ! -t 2 ]] || printf '\r\e[K' >&2
    return "$ours_failed"
}
