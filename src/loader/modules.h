/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef FABRICS_MODULES_H_
#define FABRICS_MODULES_H_

#include <stdbool.h>

/* Loads the modules that fit the UCX which the code at @a caller uses, from the
 * directory of this library. If there are none, it says so in one line. */
void fabrics_modules_find_and_load(const void *caller);

/* False, with a message, if the job requires a module that is not loaded. */
bool fabrics_modules_suffice(void);

#endif
