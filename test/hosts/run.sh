#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# usage: test/hosts/run.sh [--list] [--verbose] [PATTERN]
#
# Runs the cases whose name matches the regular expression PATTERN. A case is a
# function case_NAME in cases/FILE.sh, and is named FILE/NAME. It runs under
# `set -e` in a sandbox of its own, with the functions of lib.sh, for at most
# 60 s, or time_limit_NAME seconds if its file sets that. It passes by
# returning, and may call `fail REASON` or `skip REASON`.
#
# UCX_* variables reach the programs. HOSTS_TIME_LIMIT replaces the 60 s, and
# HOSTS_TIME_SCALE multiplies every limit.
set -euo pipefail
# shellcheck source=test/hosts/lib.sh
source "$(dirname "$0")/lib.sh"
: "${HOSTS_CASES:=$HOSTS_SRC/cases}" # Another suite may bring its own.

# Prints "FILE/NAME SECONDS" for each case of the file $1, in the file's order.
list_file() (
    local name limit
    # shellcheck source=/dev/null
    source "$1"
    shopt -s extdebug
    for name in $(compgen -A function case_); do
        declare -F "$name"
    done | sort -k2,2n | while read -r name _; do
        limit=time_limit_${name#case_}
        echo "$(basename "$1" .sh)/${name#case_} ${!limit:-${HOSTS_TIME_LIMIT:-60}}"
    done
)

list_cases() {
    local file
    for file in "$HOSTS_CASES"/*.sh; do
        list_file "$file"
    done | awk -v pattern="$1" '$1 ~ pattern'
}

run_inside() {
    set -E
    shopt -s inherit_errexit
    trap 'echo "FAIL: status $? at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
    hosts_init
    # shellcheck source=/dev/null
    source "$HOSTS_CASES/${1%/*}.sh"
    "case_${1#*/}"
}

run_case() {
    local name=$1 limit=$(($2 * ${HOSTS_TIME_SCALE:-1})) status=0
    local log=$HOSTS_BUILD_DIR/log start=${EPOCHREALTIME/[.,]/} tenths took
    if [[ $unavailable ]]; then
        echo "SKIP: $unavailable" >"$log"
        status=$HOSTS_SKIPPED
    else
        hosts_sandbox "$limit" "$HOSTS_SRC/run.sh" --inside "$name" \
            </dev/null >"$log" 2>&1 || status=$?
    fi
    tenths=$(((${EPOCHREALTIME/[.,]/} - start) / 100000))
    took="$((tenths / 10)).$((tenths % 10)) s"

    if ((status == 0)); then
        echo "ok    $name ($took)"
        passed=$((passed + 1))
    elif ((status == HOSTS_SKIPPED)) && grep -q '^SKIP: ' "$log"; then
        echo "skip  $name: $(sed -n 's/^SKIP: //p' "$log" | tail -n 1)"
        skipped=$((skipped + 1))
        status=0
    else
        ((tenths < limit * 10)) || took="timed out after $limit s"
        echo "FAIL  $name ($took)"
        failed=$((failed + 1))
    fi
    [[ $status == 0 && ! $verbose ]] || sed 's/^/      /' "$log"
}

list='' verbose='' pattern=''
while (($#)); do
    case $1 in
    --inside) run_inside "$2"; exit 0 ;;
    --list) list=1 ;;
    --verbose | -v) verbose=1 ;;
    --help | -h) sed -n '4,/^set /s/^# \?//p' "$0" && exit 0 ;;
    -*) fail "unknown option $1; see $0 --help" ;;
    *) pattern=$1 ;;
    esac
    shift
done

cases=$(list_cases "$pattern")
[[ $cases ]] || fail "no case matches '$pattern'; see $0 --list"
if [[ $list ]]; then
    cut -d ' ' -f 1 <<<"$cases"
    exit 0
fi
command -v "${HOSTS_WRAPPER:-ucx_fabrics_run}" >/dev/null ||
    fail "no ucx_fabrics_run in $FABRICS_PREFIX/bin; install there, or set FABRICS_PREFIX"

unavailable=''
reason=$(hosts_available 2>&1) || unavailable="cannot make namespaces: $reason"
# Not under /run, which each sandbox covers with a directory of its own.
HOSTS_BUILD_DIR=$(mktemp -d /tmp/ucx-fabrics-hosts.XXXXXX)
export HOSTS_BUILD_DIR
trap 'rm -rf "$HOSTS_BUILD_DIR"' EXIT

passed=0 failed=0 skipped=0
while read -r name limit; do
    run_case "$name" "$limit"
done <<<"$cases"
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
