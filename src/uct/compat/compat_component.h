/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_COMPONENT_H_
#define UCT_COMPAT_COMPONENT_H_

#include "compat_iface.h"

BEGIN_C_DECLS

/*
 * For a module's constructor, which must touch UCX in no other way. Registers
 * @a component with its transport @a tl, which may be NULL, for good. It does
 * not if an earlier copy has, nor, with a message, in a UCX other than the one
 * that the module was built for.
 */
void uct_compat_register(uct_component_t *component, uct_tl_t *tl);

END_C_DECLS

#endif
