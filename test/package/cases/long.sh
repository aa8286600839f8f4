# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=bash disable=SC2034  # run.sh reads the time limits
#
# Whole builds, to be run before a release.

# shellcheck source=test/package/lib.sh
source "$HOSTS_TOP/test/package/lib.sh"

time_limit_clone_built_by_clang=900
time_limit_distcheck=3600

# The sandbox has no network, so setup.sh finds UCX's source already fetched.
case_clone_built_by_clang() {
    local work=$HOSTS_DIR/work
    need git clang dpkg-query
    git -C "$HOSTS_TOP" rev-parse 2>/dev/null || skip "this is no git checkout"
    git clone -q "file://$HOSTS_TOP" "$work/source"
    mkdir "$work/source/_deps"
    cp -RL "$(configured UCX_SRC)" "$work/source/_deps/ucx-$(configured UCX_VERSION)"
    cd "$work/source" || return
    as_user sh -ec "contrib/setup.sh; ./autogen.sh
        ./configure --prefix='$work/prefix' --enable-werror CC=clang
        make -s -j $FABRICS_JOBS install" >/dev/null
    cd "$work" || return
    rm -r source
    assert_main_job "$work/prefix"
}

case_distcheck() {
    make -s -j "$FABRICS_JOBS" -C "$FABRICS_BUILD" distcheck \
        DISTCHECK_CONFIGURE_FLAGS='CXXFLAGS=-O0'
}
