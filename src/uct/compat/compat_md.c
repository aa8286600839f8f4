/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "compat_md.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Staying out of UCP's cache makes ucp_mem_unmap() revoke a key at once. But a
 * UCP with assertions aborts if it sends from memory that it may not cache. */
#if ENABLE_ASSERT
#define UCT_COMPAT_CACHED_MEM_TYPES UCS_BIT(UCS_MEMORY_TYPE_HOST)
#else
#define UCT_COMPAT_CACHED_MEM_TYPES 0
#endif


void uct_compat_md_attr_fill(uct_compat_md_attr_t *attr, uint64_t flags,
                             size_t rkey_size, ucs_linear_func_t reg_cost)
{
    const uint64_t host = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    const bool reg      = (flags & UCT_MD_FLAG_REG) != 0;
#if UCT_COMPAT_SINCE(14)
    uct_compat_md_attr_t *cap = attr;
#else
    __typeof__(attr->cap) *cap = &attr->cap;
#endif

    memset(attr, 0, sizeof(*attr));
#if UCT_COMPAT_SINCE(17)
    uct_md_base_md_query(attr);
#elif UCT_COMPAT_SINCE(16)
    attr->reg_alignment        = 1;
#endif
#if UCT_COMPAT_SINCE(14)
    attr->cache_mem_types = reg ? UCT_COMPAT_CACHED_MEM_TYPES : 0;
#endif
#if UCT_COMPAT_SINCE(15)
    attr->reg_nonblock_mem_types = reg ? host : 0;
#endif

    cap->flags             = flags;
    cap->max_reg           = reg ? SIZE_MAX : 0;
    cap->reg_mem_types     = reg ? host : 0;
    cap->access_mem_types  = host;
    attr->rkey_packed_size = rkey_size;
    attr->reg_cost         = reg_cost;
    memset(&attr->local_cpus, 0xff, sizeof(attr->local_cpus));
}

void *uct_compat_guarded_copy(void *to, const void *from, size_t length)
{
    const struct iovec local  = {to, length};
    const struct iovec remote = {(void *)from, length};
    ssize_t done = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);

    /* A sandbox may forbid the call. Whether the pages are mapped is the next
     * best thing to know. */
    if ((done < 0) && (errno != EFAULT)) {
        const size_t lead = (uintptr_t)from % sysconf(_SC_PAGESIZE);

        if (msync((char *)from - lead, lead + length, MS_ASYNC) == 0) {
            return memcpy(to, from, length);
        }
    }

    done = ucs_max(done, 0);
    memset(UCS_PTR_BYTE_OFFSET(to, done), 0, length - done);
    return to;
}

ucs_status_t
uct_compat_config_read(void *config, ucs_config_field_t *fields, size_t size)
{
#if UCT_COMPAT_SINCE(15)
    ucs_config_global_list_entry_t entry = {.table = fields, .size = size};

    return ucs_config_parser_fill_opts(config, &entry, UCS_DEFAULT_ENV_PREFIX,
                                       0);
#else
    return ucs_config_parser_fill_opts(config, fields, UCS_DEFAULT_ENV_PREFIX,
                                       NULL, 0);
#endif
}
