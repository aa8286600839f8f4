/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef FABRICS_RUNNING_UCX_H_
#define FABRICS_RUNNING_UCX_H_

#include <stdbool.h>

/* The UCX in this process, as far as it decides which modules fit. */
typedef struct {
    const char *path; /* Of libuct; owned by the dynamic linker */
    char version[40]; /* "1.13.1" */
    char build[40]; /* "assert=1 stats=0", as in a module directory's record */
} fabrics_ucx_t;


/* Tells the user without UCS, which may not be the one we know. It writes one
 * whole line, so that the lines of many ranks do not mix. */
__attribute__((format(printf, 1, 2))) void fabrics_say(const char *format, ...);

/* The address that the code at @a caller would have for the function @a name
 * if the loader were not there, or NULL. */
void *fabrics_ucx_symbol(const void *caller, const char *name);

/* Describes the UCX that @a caller uses. Returns NULL, or why no module can be
 * loaded into it; the path is filled in either way. */
const char *fabrics_ucx_identify(const void *caller, fabrics_ucx_t *ucx);

/* Whether the process holds a library of this soname, from any directory. */
bool fabrics_library_is_loaded(const char *soname);

#endif
