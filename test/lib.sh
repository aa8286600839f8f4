# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# What the suites share: contrib/lib.sh, and the counting of cases.

# shellcheck source=contrib/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../contrib/lib.sh"

passed=0 failed=0 skipped=0 ended_early=0

count_pass() {
    echo "ok    $*"
    passed=$((passed + 1))
}

count_fail() {
    echo "FAIL  $*"
    failed=$((failed + 1))
}

# count_skip NAME REASON
count_skip() {
    echo "skip  $1: $2"
    skipped=$((skipped + 1))
}

# count_command NAME COMMAND...: runs a command whose last line is a summary, and
# adds that up. If it has none, or fails without counting why, that is a failure.
count_command() {
    local name=$1 log status=0 counted=0
    local summary='^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$'
    shift
    log=$(mktemp)
    "$@" | tee "$log" || status=$?
    if [[ $(tail -n 1 "$log") =~ $summary ]]; then
        passed=$((passed + BASH_REMATCH[1]))
        failed=$((failed + BASH_REMATCH[2]))
        skipped=$((skipped + BASH_REMATCH[3]))
        counted=$((status == 0 || BASH_REMATCH[2] > 0))
    fi
    rm -f "$log"
    if ((!counted)); then
        count_fail "$name ended early, with status $status"
        ended_early=$((ended_early + 1))
    fi
}

# The last line of every suite, and its exit status.
summarize() {
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}

# sanitized COMMAND...: the sanitizers of gcc 12 and clang 14 cannot place their
# shadow memory if the kernel randomizes addresses as widely as recent ones do.
sanitized() {
    local -x ASAN_OPTIONS=detect_stack_use_after_return=1:${ASAN_OPTIONS:-}
    local -x UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
    local -x TSAN_OPTIONS=halt_on_error=1:${TSAN_OPTIONS:-}
    TSAN_OPTIONS+=:suppressions=$FABRICS_TOP/test/unit/tsan.supp
    if setarch -R true 2>/dev/null; then
        setarch -R "$@"
    else
        "$@"
    fi
}
