#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# Installs the Debian packages that are missing, and unpacks the source of the
# installed UCX into _deps/ for its private headers. Safe to run again.
#
# usage: contrib/setup.sh [build|test|vic|verbs|bench]...    (default: build)
set -euo pipefail

top=$(cd "$(dirname "$0")/.." && pwd)
deps=$top/_deps

packages_build=(autoconf automake libtool make gcc libc6-dev pkg-config dpkg-dev
    libucx-dev ucx-utils libnl-3-dev libnl-route-3-dev iproute2
    libxdp-dev libbpf-dev libibverbs-dev librdmacm-dev)
packages_test=(g++ libgtest-dev libnuma-dev
    openmpi-bin libopenmpi-dev nftables ethtool util-linux procps git python3 jq
    clang clang-format clang-tidy libclang-rt-dev shellcheck
    environment-modules man-db tshark gnuplot-nox)
packages_vic=(libfabric-bin)
packages_verbs=(qemu-system-x86 busybox-static kmod xz-utils ibverbs-providers)
packages_bench=(openmpi-bin libopenmpi-dev nftables ethtool util-linux python3
    libfabric-bin gnuplot-nox valgrind)

die() {
    echo "setup.sh: $*" >&2
    exit 1
}

install_missing() {
    local package installed missing=() as_root=()
    installed=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ')
    for package in "$@"; do
        [[ $installed == *" $package=installed "* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null || ! sudo true; then
            die "packages are missing; ask an administrator to run:
    apt-get update && apt-get install ${missing[*]}"
        fi
        as_root=(sudo)
    fi
    echo "setup.sh: installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install -y --no-install-recommends "${missing[@]}"
}

# Writes the deb-src twins of the system's distribution sources into $1.
derive_source_lists() {
    local file
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list; do
        [[ ! -f $file ]] || sed -n 's/^[[:space:]]*deb[[:space:]]/deb-src /p' \
            "$file" >"$1/$(basename "$file")"
    done
    for file in /etc/apt/sources.list.d/*.sources; do
        [[ ! -f $file ]] || sed 's/^Types:.*/Types: deb-src/' \
            "$file" >"$1/$(basename "$file")"
    done
}

# apt runs on a private copy of its state, so that no root is needed and the
# system's settings stay as they are.
unpack_ucx_source() {
    local version target apt_options
    version=$(dpkg-query -W -f '${source:Version}\n' libucx-dev | head -n 1)
    target=$deps/ucx-$(sed -E 's/^[0-9]+://; s/[-+~].*//' <<<"$version")
    [[ ! -f $target/src/uct/base/uct_iface.h ]] || return 0

    echo "setup.sh: fetching the source of UCX $version"
    mkdir -p "$deps"
    work=$(mktemp -d "$deps/apt.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work"/{sources,lists/partial,cache}
    derive_source_lists "$work/sources"
    apt_options=(-qq -o Dir::Etc::sourcelist=/dev/null
        -o "Dir::Etc::sourceparts=$work/sources"
        -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work/cache"
        -o "APT::Sandbox::User=$(id -un)")
    # Third-party repositories often have no source index; only UCX's matters.
    apt-get "${apt_options[@]}" update >"$work/log" 2>&1 || true
    (cd "$work" && apt-get "${apt_options[@]}" source --download-only "ucx=$version" &&
        dpkg-source -x ucx_*.dsc tree) >>"$work/log" 2>&1 ||
        die "cannot get the source of UCX $version:
$(cat "$work/log")
Unpack that release yourself and pass it to configure with --with-ucx-src=DIR."
    rm -rf "$target"
    mv "$work/tree" "$target"
}

# Debian builds libfabric without Cisco's driver, which judges the VIC's model.
# If this cannot get it, the cases that need it are skipped.
install_cisco_driver() {
    [[ ! -f $deps/libfabric/lib/libfabric.so.1 ]] || return 0
    command -v micromamba >/dev/null || return 0
    echo "setup.sh: installing conda-forge's libfabric into $deps/libfabric"
    micromamba create -q -y -p "$deps/libfabric" -c conda-forge libfabric1=2.6 ||
        echo "setup.sh: cannot install libfabric" >&2
}

command -v dpkg-query >/dev/null ||
    die "this is not a Debian system: install ${packages_build[*]} (or their
equivalents), and pass configure --with-ucx=PREFIX --with-ucx-src=DIR"

wanted=("${packages_build[@]}")
for group in "$@"; do
    case $group in
    build) ;;
    test) wanted+=("${packages_test[@]}") ;;
    vic) wanted+=("${packages_vic[@]}") ;;
    verbs) wanted+=("${packages_verbs[@]}") ;;
    bench) wanted+=("${packages_bench[@]}") ;;
    *) die "unknown group '$group'; usage: $0 [build|test|vic|verbs|bench]..." ;;
    esac
done
install_missing "${wanted[@]}"
unpack_ucx_source
[[ " $* " != *" vic "* ]] || install_cisco_driver
