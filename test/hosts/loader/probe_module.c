/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Stands in for a module, and tells from which file it was loaded. */

#include <dlfcn.h>
#include <stdio.h>


static __attribute__((constructor)) void probe_announce(void)
{
    Dl_info self;

    if (dladdr((void *)probe_announce, &self)) {
        fprintf(stderr, "probe: %s\n", self.dli_fname);
    }
}
