# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# contrib/bench.sh runs and judges correctly. No speed is asserted.

# bench_options ONLY...: sets $out and $options for one round of $HOSTS_TL.
bench_options() {
    local IFS=,
    need python3 cc
    (($(nproc) > 1)) || skip "the benchmark needs two cores"
    out=$(mktemp -d "$HOSTS_BUILD_DIR/bench.XXXXXX")
    options=(--no-build --out "$out" --rounds 1 --only "$HOSTS_TL,$*")
}

# assert_sample SECTION CANDIDATE MTU LOSS METRIC
assert_sample() {
    grep -E "^$1,1,$2,$3,$4,on,8,$5,[^,]+,[0-9.]*[1-9]" "$out/samples.csv" ||
        fail "no sample of: $*"
}

case_between_namespaces() {
    bench_options latency rate udp-connected
    "$HOSTS_TOP/contrib/bench.sh" "${options[@]}" --mtus 9000 --losses 0,1
    assert_sample latency "$HOSTS_TL" 9000 1 p99
    assert_sample latency udp-connected 9000 0 p50
    assert_sample rate "$HOSTS_TL" 9000 0 rate
}

case_between_real_hosts() {
    need mpirun mpicc
    bench_options latency mpi udp
    hosts_up --mtu 4000 a b
    hosts_launch a BENCH_SSH="env HOSTS_DIR=$HOSTS_DIR $HOSTS_SRC/ssh.sh" \
        "$HOSTS_TOP/contrib/bench.sh" "${options[@]}" --hosts a,b --sizes 8 --losses 0,1
    assert_sample latency "$HOSTS_TL" 4000 0 p50
    assert_sample latency udp 4000 0 p50
    assert_sample mpi "$HOSTS_TL" 4000 0 allreduce-p50
    ! grep ',4000,1,' "$out/samples.csv" || fail "a real link was given loss"
    (($(hosts_counter udp packets) > 4000)) || fail "the hosts' link was not used"
}

case_a_failed_run_is_no_figure() {
    need_usnic_ud
    bench_options rate tcp
    ! UCX_USNIC_UD_TIMEOUT=nonsense "$HOSTS_TOP/contrib/bench.sh" "${options[@]}" ||
        fail "the status hides the failure"
    assert_sample rate tcp 1500 0 rate
    grep 'a run failed.*MISSED' "$out/targets.csv"
}

case_verdicts() {
    need python3
    cd "$HOSTS_DIR" || return
    touch machine.txt
    cat >samples.csv <<EOT
section,round,candidate,mtu,loss,offloads,size,metric,unit,value
s,1,usnic_ud,1500,0,on,8,p50,us,4
s,2,usnic_ud,1500,0,on,8,p50,us,5
s,3,usnic_ud,1500,0,on,8,p50,us,90
s,1,usnic_ud,1500,0,on,1024,p50,us,22
s,1,usnic_ud,9000,0,on,1024,p50,us,99
s,1,tcp,1500,0,on,8,p50,us,10
s,1,tcp,1500,0,on,1024,p50,us,20
s,1,tcp,9000,0,on,1024,p50,us,20
EOT
    tr '|' '\t' >targets.tsv <<EOT
1500|s|worst|<=|1.2|1.0|metric=p50|/|candidate=tcp
1500|s|least|>=|5|6|metric=p50
1500|s|gap|<=||-4|size=8|-|candidate=tcp
1500|s|absent|<=|1||size=8|/|candidate=udp
EOT
    python3 "$HOSTS_TOP/contrib/bench/report.py" .
    diff - targets.csv <<EOT
target,measured,must,must_verdict,aim,aim_verdict
worst,1.1 at 1 KiB,<= 1.2,met,<= 1.0,MISSED
least,5 at 8 B,>= 5,met,>= 6,MISSED
gap,-5,,,<= -4,met
absent,not run,<= 1,-,,
EOT
}

case_plots() {
    local loss size
    need python3 gnuplot
    cd "$HOSTS_DIR" || return
    mkdir plots
    touch machine.txt targets.tsv
    {
        echo section,round,candidate,mtu,loss,offloads,size,metric,unit,value
        for loss in 0 0.1 5; do
            for size in 8 4096 1048576; do
                echo "s,1,usnic_ud,1500,$loss,on,$size,mean,us,$size"
            done
        done
    } >samples.csv
    python3 "$HOSTS_TOP/contrib/bench/report.py" .
    grep -qF '>0.1%<' plots/s-mean-8B-mtu1500.svg || fail "a loss has no label"
    grep -qF '>4 KiB<' plots/s-mean-mtu1500.svg || fail "a size has no label"
}
