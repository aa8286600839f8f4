# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash
#
# What the cases that build and install have in common.

# configured NAME: a variable of the main build tree.
configured() {
    sed -n "s/^$1 = //p" "$FABRICS_BUILD/Makefile"
}

# Prints the path of the release tarball, which is made once in a run.
release_tarball() {
    local name
    name=ucx-fabrics-$(configured VERSION).tar.gz
    if [[ ! -f $HOSTS_BUILD_DIR/$name ]]; then
        make -s -C "$FABRICS_BUILD" dist >&2
        mv "$FABRICS_BUILD/$name" "$HOSTS_BUILD_DIR"
    fi
    echo "$HOSTS_BUILD_DIR/$name"
}

# Makes $work, with the release in $work/source, and goes there.
unpack_release() {
    work=$HOSTS_DIR/work
    mkdir -p "$work/source"
    tar -x -f "$(release_tarball)" -C "$work/source" --strip-components 1
    cd "$work/source" || return
}

# as_user COMMAND...: with no rights beyond $work. In a user namespace, root has
# none to begin with.
as_user() {
    if hosts_is_root; then
        chown -R nobody "$work"
        setpriv --reuid nobody --regid nogroup --clear-groups env "TMPDIR=$work" "$@"
    else
        "$@"
    fi
}

# assert_main_job PREFIX: four ranks on two hosts, over that copy's usnic_ud.
assert_main_job() {
    local program
    need mpirun mpicc
    program=$(hosts_build mpi/messages.c)
    unset UCX_TLS UCX_PLUGIN_PATH
    hosts_up a b
    assert_ranks_ok 4 hosts_launch a mpirun --host a:2,b:2 "$1/bin/ucx_fabrics_run" --mpi \
        "$program"
    assert_carried $((8 * 5 * 1048576))
    on a "$1/bin/ucx_fabrics_check" || fail "ucx_fabrics_check finds fault with the copy"
}

# files_in DIRECTORY
files_in() {
    (cd "$1" && find . ! -type d | sort)
}
