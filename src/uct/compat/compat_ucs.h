/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_UCS_H_
#define UCT_COMPAT_UCS_H_

/* The build includes this in every file, so that none has to know. */

#include <uct/api/version.h>

/* Newer versions have moved ucs_align_up() and its kin out of math.h. */
#if UCT_API >= UCT_VERSION(1, 17)
#include <ucs/sys/ptr_arith.h>

/* Tables of settings hold its address. Were it required, a module preloaded
 * into an older UCX would stop the program before it could decline to register.
 */
#pragma weak ucs_config_doc_nop
#endif

#endif
