# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # the point being measured is lib.sh's
#
# Connection managers, on the UCT API.

ucx_candidates["sockcm"]=ucx_fabrics_run

section connect "1,000 connections by host and port, at once and one by one" sockcm tcp
for name in at-once one-by-one; do
    target "sockcm, $name: connections/s, x tcp" ">=" 1 "" \
        "candidate=sockcm metric=$name" / candidate=tcp
done

round_connect() {
    size=64 each_candidate measure_connect
}

measure_connect() {
    pair_uct connect "$candidate" && record_output
}
