#!/bin/sh
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# Runs a command so that it finds the model of its host's VIC, if there is one.
export LD_PRELOAD="$FABRICS_BUILD/test/vic_model/.libs/libvic_shim.so"
[ "${UCX_LOG_FILE:-}" != stderr ] || exec 2>>"$HOSTS_DIR/$(hostname).report"
exec ucx_fabrics_run "$@"
