/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_MD_H_
#define UCT_COMPAT_MD_H_

/* How memory domains and components differ between UCX versions. */

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

#include <uct/base/uct_md.h>
#include <ucs/sys/stubs.h>

typedef uct_md_attr_t uct_compat_md_attr_t;

/* Parameter lists. Each names md or component, and what the comment says. */

/* address, length, memh_p; the flags are UCT_COMPAT_MEM_REG_FLAGS */
#define UCT_COMPAT_MEM_REG_ARGS \
    uct_md_h md, void *address, size_t length, unsigned flags, uct_mem_h *memh_p
#define UCT_COMPAT_MEM_REG_FLAGS flags

/* memh, buffer */
#define UCT_COMPAT_MKEY_PACK_ARGS                                         \
    uct_md_h md, uct_mem_h memh, const uct_md_mkey_pack_params_t *params, \
            void *buffer

/* buffer, rkey_p, handle_p */
#define UCT_COMPAT_RKEY_UNPACK_ARGS                                     \
    uct_component_t *component, const void *buffer, uct_rkey_t *rkey_p, \
            void **handle_p

#define UCT_COMPAT_MD_FLAG_INVALIDATE UCT_MD_FLAG_INVALIDATE
#define UCT_COMPAT_MD_FLAG_SOCKADDR   UCT_MD_FLAG_SOCKADDR

/* A function of any type that says UCS_ERR_UNSUPPORTED */
#define UCT_COMPAT_UNSUPPORTED(_type) \
    ((_type)(void (*)(void))ucs_empty_function_return_unsupported)

/* The operations that UCX calls unchecked and that we do not have */
#define UCT_COMPAT_MD_OPS                         \
    .detect_memory_type = UCT_COMPAT_UNSUPPORTED( \
            uct_md_detect_memory_type_func_t),    \
    .mem_query = UCT_COMPAT_UNSUPPORTED(uct_md_mem_query_func_t)

#define UCT_COMPAT_COMPONENT_OPS                                          \
    .cm_open     = UCT_COMPAT_UNSUPPORTED(uct_component_cm_open_func_t),  \
    .rkey_ptr    = UCT_COMPAT_UNSUPPORTED(uct_component_rkey_ptr_func_t), \
    .md_vfs_init = (uct_component_md_vfs_init_func_t)(void (*)(           \
            void))ucs_empty_function

/* An entry for a uct_md_ops_t, where UCX still has the operation */
#define UCT_COMPAT_MD_SOCKADDR_OP(_func) .is_sockaddr_accessible = (_func)


/* Describes a memory domain that registers host memory and allocates none. */
static inline void uct_compat_md_attr_fill(uct_compat_md_attr_t *attr,
                                           uint64_t flags, size_t rkey_size,
                                           ucs_linear_func_t reg_cost)
{
    attr->cap.flags            = flags;
    attr->cap.max_alloc        = 0;
    attr->cap.max_reg          = SIZE_MAX;
    attr->cap.reg_mem_types    = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    attr->cap.access_mem_types = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    attr->cap.alloc_mem_types  = 0;
    attr->cap.detect_mem_types = 0;
    attr->rkey_packed_size     = rkey_size;
    attr->reg_cost             = reg_cost;
    memset(&attr->local_cpus, 0xff, sizeof(attr->local_cpus));
}

/* Reads UCX_<name> for each field, from the environment and UCX's files. */
static inline ucs_status_t
uct_compat_config_read(void *config, ucs_config_field_t *fields, size_t size)
{
    return ucs_config_parser_fill_opts(config, fields, UCS_DEFAULT_ENV_PREFIX,
                                       NULL, 0);
}

END_C_DECLS

#endif
