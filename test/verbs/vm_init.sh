#!/bin/busybox sh
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
# shellcheck shell=sh
#
# The guest's first process: makes a writable view of the host's files its root.
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do
    insmod "$module"
done

options=trans=virtio,version=9p2000.L,msize=512000
mkdir /lower /scratch /merged
mount -t 9p -o "$options,ro,cache=loose" root /lower
mount -t tmpfs scratch /scratch
mkdir /scratch/upper /scratch/work
mount -t overlay -o lowerdir=/lower,upperdir=/scratch/upper,workdir=/scratch/work \
    merged /merged

cd /merged
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mount -t tmpfs run run
mkdir dev/shm run/job
mount -t tmpfs shm dev/shm
mount -t 9p -o "$options" job run/job
exec switch_root /merged /bin/bash /run/job/start
