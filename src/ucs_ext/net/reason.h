/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCSX_REASON_H_
#define UCSX_REASON_H_

#include <ucs/sys/compiler_def.h>
#include <ucs/type/status.h>

BEGIN_C_DECLS

/* Why a call failed, in words. The caller decides whether and how to log it. */
typedef struct {
    char text[320];
} ucsx_reason_t;


/* Fills @a reason, unless it is NULL. */
void ucsx_reason_set(ucsx_reason_t *reason, const char *format, ...)
        UCS_F_PRINTF(2, 3);


/* Fills @a _reason and evaluates to @a _status. */
#define UCSX_FAIL(_reason, _status, ...) \
    (ucsx_reason_set(_reason, __VA_ARGS__), (_status))

END_C_DECLS

#endif
