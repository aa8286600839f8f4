/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef FABRICS_LOADER_H_
#define FABRICS_LOADER_H_

/*
 * What ucx_fabrics_run and the loader agree on.
 *
 * The loader is preloaded into every process of a job, shells included, so it
 * links libc alone: libucs would bring its signal handlers along. It does
 * nothing until the process asks UCT for its components.
 */

/* In $(pkglibdir), beside one directory of modules per UCX release. */
#define FABRICS_LOADER_FILE "libucx_fabrics_loader.so"

/* When this is 1, UCX fails to start if a module that the job names cannot be
 * loaded. It has no UCX_ prefix, as UCX warns of such names if unknown to it.
 */
#define FABRICS_REQUIRED_ENV "FABRICS_REQUIRED"

#endif
