#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# usage: contrib/bench.sh [OPTION]...
#
# Measures usnic_ud beside its peers, between two namespaces, one core each. In
# every round the candidates take turns at each point. It prints medians, their
# spread and the targets, and writes CSV files and plots.
#
#   --quick         three rounds of the main points, in under two minutes
#   --only NAMES    these sections and candidates only, as in rate,usnic_ud
#   --list          print the sections and their candidates
#   --rounds N      (5)
#   --sizes LIST    bytes, in place of each section's own, as in 8,4096
#   --mtus LIST     likewise
#   --losses LIST   likewise, in percent each way
#   --out DIR       for the results (_bench)
#   --no-build      measure $FABRICS_PREFIX (_install) as it is
#   --hosts A,B     two real hosts, reached by $BENCH_SSH (ssh). Both must see
#                   this tree, the installation and DIR at the same paths. Their
#                   network is left as it is, so points that change it are skipped
#   --address ADDR  of host A on the link to measure, if not the one A resolves to
#
# UCX_*, OMPI_*, PRTE_* and FI_* variables reach the programs. BENCH_CPUS="2 3" picks
# the cores. The status is 1 if a run of ours failed; a missed target is only shown.
# contrib/bench/lib.sh tells how to add a section.
set -euo pipefail
# shellcheck source=contrib/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=contrib/bench/lib.sh
source "$FABRICS_TOP/contrib/bench/lib.sh"

parse_options() {
    local number='[0-9]+' fraction='[0-9]{1,2}(\.[0-9]+)?'
    while (($#)); do
        case $1 in
        --quick) quick=1 ;;
        --list) list=1 ;;
        --no-build) build='' ;;
        --help | -h) print_usage && exit 0 ;;
        *)
            case $1 in
            --only) only+=" $(option_list '[^,]+' "$@")" ;;
            --rounds) rounds=$(option_value '[1-9][0-9]*' "$@") ;;
            --sizes) chosen[sizes]=$(option_list "[1-9][0-9]*" "$@") ;;
            --mtus) chosen[mtus]=$(option_list "$number" "$@") ;;
            --losses) chosen[losses]=$(option_list "$fraction" "$@") ;;
            --out) out=$(option_value '.+' "$@") ;;
            --hosts) real_hosts=$(option_value '[^,]+,[^,]+' "$@") ;;
            --address) address=$(option_value '[0-9.]+' "$@") ;;
            --inside) inside=$2 ;;
            *) die "unknown option $1; see --help" ;;
            esac
            shift
            ;;
        esac
        shift
    done
    out=$(realpath -m "$out")
    rounds=${rounds:-$(quick_or 3 5)}
}

# option_value PATTERN OPTION VALUE
option_value() {
    [[ ${3:-} =~ ^($1)$ ]] || die "bad value '${3:-}' for $2; see --help"
    echo "$3"
}

option_list() {
    option_value "($1)(,($1))*" "${@:2}" | tr , ' '
}

# Sorts the names of --only into sections and candidates.
apply_only() {
    local name named=()
    for name in $only; do
        if [[ -v section_text[$name] ]]; then
            named+=("$name")
        elif [[ " ${section_candidates[*]} " == *" $name "* ]]; then
            only_candidates+=" $name"
        else
            die "no section or candidate '$name'; see --list"
        fi
    done
    if ((${#named[@]})); then
        sections=("${named[@]}")
    elif [[ $quick ]]; then
        sections=("${quick_sections[@]}")
    fi
}

list_sections() {
    local name
    for name in "${sections[@]}"; do
        printf '%-10s %s\n%-10s (%s)\n' "$name" "${section_text[$name]}" '' \
            "${section_candidates[$name]}"
    done
}

describe_machine() {
    echo "date: $(date -u +%F)"
    echo "command: contrib/bench.sh $*"
    echo "hosts: ${real_hosts:-two namespaces on a veth pair}, cores ${cpus[*]}"
    echo "cpu: $(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo), $(nproc) cores"
    echo "kernel: $(uname -r), TCP with $(sysctl -n net.ipv4.tcp_congestion_control)," \
        "rmem_max $(sysctl -n net.core.rmem_max)"
    echo "ucx: $(ucx_info -v | grep -Eom1 '[0-9]+\.[0-9]+\.[0-9]+')"
    echo "ucx-fabrics: $(git -C "$FABRICS_TOP" describe --always --dirty 2>/dev/null)"
    passed_settings | sed 's/^/setting: /'
}

# A busy-polling candidate loses whole time slices to any other process.
warn_if_busy() {
    local busy
    busy=$({ head -n 1 /proc/stat && sleep 0.2 && head -n 1 /proc/stat; } |
        awk '{ ticks = $2 + $3 + $4 + $7 + $8 + $9 - ticks } END { print ticks * 5 }')
    ((busy < 30 || $(nproc) > 4)) ||
        echo "warning: other work used $busy% of a core at the start of $1" |
        tee -a "$out/machine.txt" >&2
}

prepare() {
    local reason
    if [[ $build ]]; then
        set_up bench
        # shellcheck disable=SC2119  # the default options
        configure_main
        build_and_install
    fi
    command -v ucx_fabrics_run >/dev/null || die "nothing is installed in $FABRICS_PREFIX"
    [[ $real_hosts ]] || reason=$(hosts_available 2>&1) ||
        die "cannot make namespaces ($reason); run as root, or give --hosts"
    ((cpus[0] != cpus[1])) || [[ $real_hosts ]] || die "two cores are needed"
    # Only what an earlier run wrote is removed.
    [[ ! -f $out/samples.csv ]] || rm -rf "${out:?}"/{bin,plots}
    mkdir -p "$out"/{bin,plots}
    : >"$out/failures.log"
    : >"$out/targets.tsv"
    echo "$SAMPLE_FIELDS" >"$out/samples.csv"
    describe_machine "$@" >"$out/machine.txt"
}

list='' build=1 inside='' only=''
parse_options "$@"
load_sections
apply_only
export HOSTS_BUILD_DIR=$out/bin
if [[ $list ]]; then
    list_sections
elif [[ $inside ]]; then
    run_section "$inside"
else
    prepare "$@"
    sandbox=(hosts_sandbox 0)
    [[ ! $real_hosts ]] || sandbox=()
    status=0
    for i in "${!sections[@]}"; do
        echo "[$((i + 1))/${#sections[@]}, $SECONDS s] ${sections[i]}:" \
            "${section_text[${sections[i]}]}" >&2
        [[ $real_hosts ]] || warn_if_busy "${sections[i]}"
        "${sandbox[@]}" "$0" "$@" --inside "${sections[i]}" </dev/null || status=1
    done
    python3 "$BENCH_SRC/report.py" "$out" | tee "$out/report.txt"
    echo "took $SECONDS s; the results are in $out"
    exit "$status"
fi
