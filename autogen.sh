#!/bin/sh
# Generates configure. A release tarball does not need it.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install
