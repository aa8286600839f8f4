#!/usr/bin/env bash
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# Stands in for ssh under hosts_launch: ssh.sh [-OPTION]... HOST COMMAND...
set -euo pipefail
# shellcheck source=test/hosts/lib.sh
source "$(dirname "$0")/lib.sh"

while [[ $1 == -* ]]; do
    shift
done
host=$(awk -v key="$1" '$1 == key { print $2; exit }' "$HOSTS_DIR/etc_hosts")
mapfile -d '' login <"$HOSTS_DIR/login.env"
on "${host:-$1}" -i "${login[@]}" sh -c "${*:2}"
