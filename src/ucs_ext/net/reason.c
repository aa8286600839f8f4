/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "reason.h"

#include <stdarg.h>
#include <stdio.h>


void ucsx_reason_set(ucsx_reason_t *reason, const char *format, ...)
{
    va_list ap;

    if (reason == NULL) {
        return;
    }

    va_start(ap, format);
    vsnprintf(reason->text, sizeof(reason->text), format, ap);
    va_end(ap);
}
