/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_MD_H_
#define UCT_COMPAT_MD_H_

/* How memory domains and components differ between UCX versions. */

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

#include <uct/base/uct_md.h>
#include <ucs/sys/math.h>
#include <ucs/sys/stubs.h>

#define UCT_COMPAT_SINCE(_minor) (UCT_API >= UCT_VERSION(1, _minor))

/* A function of any type that says UCS_ERR_UNSUPPORTED */
#define UCT_COMPAT_UNSUPPORTED(_type) \
    ((_type)(void (*)(void))ucs_empty_function_return_unsupported)


/*
 * Parameter lists. Each names md or component, and:
 *   MEM_REG      address, length, memh_p; the flags are MEM_REG_FLAGS
 *   MKEY_PACK    memh, buffer
 *   RKEY_UNPACK  buffer, rkey_p, handle_p
 */
#if UCT_COMPAT_SINCE(14)
#define UCT_COMPAT_MEM_REG_ARGS                \
    uct_md_h md, void *address, size_t length, \
            const uct_md_mem_reg_params_t *params, uct_mem_h *memh_p
#define UCT_COMPAT_MEM_REG_FLAGS \
    uct_compat_reg_flags(        \
            UCT_MD_MEM_REG_FIELD_VALUE(params, flags, FIELD_FLAGS, 0))

/* Unless a program asked for UCP_FEATURE_RMA, ucp_mem_map() names no rights, or
 * reuses what it had for receiving. Rendezvous still reads and writes there. */
static inline unsigned uct_compat_reg_flags(unsigned flags)
{
    return (!(flags & UCT_MD_MEM_ACCESS_RMA) ||
            (flags & UCT_MD_MEM_ACCESS_REMOTE_PUT)) ?
                   (flags | UCT_MD_MEM_ACCESS_RMA) :
                   flags;
}
#else
#define UCT_COMPAT_MEM_REG_ARGS \
    uct_md_h md, void *address, size_t length, unsigned flags, uct_mem_h *memh_p
#define UCT_COMPAT_MEM_REG_FLAGS flags
#endif

#if UCT_COMPAT_SINCE(16)
#define UCT_COMPAT_MKEY_PACK_ARGS                              \
    uct_md_h md, uct_mem_h memh, void *address, size_t length, \
            const uct_md_mkey_pack_params_t *params, void *buffer
#else
#define UCT_COMPAT_MKEY_PACK_ARGS                                         \
    uct_md_h md, uct_mem_h memh, const uct_md_mkey_pack_params_t *params, \
            void *buffer
#endif

#if UCT_COMPAT_SINCE(19)
#define UCT_COMPAT_RKEY_UNPACK_ARGS                                     \
    uct_component_t *component, const void *buffer,                     \
            const uct_rkey_unpack_params_t *params, uct_rkey_t *rkey_p, \
            void **handle_p
#else
#define UCT_COMPAT_RKEY_UNPACK_ARGS                                     \
    uct_component_t *component, const void *buffer, uct_rkey_t *rkey_p, \
            void **handle_p
#endif


/* Without these, error handling turns zero-copy rendezvous off. */
#if UCT_COMPAT_SINCE(15)
#define UCT_COMPAT_MD_FLAG_INVALIDATE                      \
    (UCT_MD_FLAG_INVALIDATE | UCT_MD_FLAG_INVALIDATE_RMA | \
     UCT_MD_FLAG_INVALIDATE_AMO)
#else
#define UCT_COMPAT_MD_FLAG_INVALIDATE UCT_MD_FLAG_INVALIDATE
#endif

/* The flag, and the entry for a uct_md_ops_t, where UCX has the operation */
#if UCT_COMPAT_SINCE(16)
#define UCT_COMPAT_MD_FLAG_SOCKADDR 0
#define UCT_COMPAT_MD_SOCKADDR_OP(_func)
#else
#define UCT_COMPAT_MD_FLAG_SOCKADDR      UCT_MD_FLAG_SOCKADDR
#define UCT_COMPAT_MD_SOCKADDR_OP(_func) .is_sockaddr_accessible = (_func)
#endif


#if UCT_COMPAT_SINCE(14)
#define UCT_COMPAT_MD_OPS_14 \
    .mem_attach = UCT_COMPAT_UNSUPPORTED(uct_md_mem_attach_func_t),
#else
#define UCT_COMPAT_MD_OPS_14
#endif

#if UCT_COMPAT_SINCE(21)
#define UCT_COMPAT_MD_OPS_21 \
    .mem_elem_pack = UCT_COMPAT_UNSUPPORTED(uct_md_mem_elem_pack_func_t),
#else
#define UCT_COMPAT_MD_OPS_21
#endif

/* The operations that UCX calls unchecked and that we do not have */
/* clang-format off */
#define UCT_COMPAT_MD_OPS \
    UCT_COMPAT_MD_OPS_14 \
    UCT_COMPAT_MD_OPS_21 \
    .mem_advise         = UCT_COMPAT_UNSUPPORTED(uct_md_mem_advise_func_t), \
    .mem_query          = UCT_COMPAT_UNSUPPORTED(uct_md_mem_query_func_t), \
    .detect_memory_type = UCT_COMPAT_UNSUPPORTED(uct_md_detect_memory_type_func_t)
/* clang-format on */

#if UCT_COMPAT_SINCE(16)
#define UCT_COMPAT_COMPONENT_OPS_16 .rkey_compare = uct_compat_rkey_compare,

/* Not UCX's function itself: the address of one that an older UCX lacks would
 * stop the dynamic linker before the module can decline to register. */
static inline ucs_status_t
uct_compat_rkey_compare(uct_component_t *component, uct_rkey_t rkey1,
                        uct_rkey_t rkey2,
                        const uct_rkey_compare_params_t *params, int *result)
{
    return uct_base_rkey_compare(component, rkey1, rkey2, params, result);
}
#else
#define UCT_COMPAT_COMPONENT_OPS_16
#endif

/* clang-format off */
#define UCT_COMPAT_COMPONENT_OPS                                          \
    UCT_COMPAT_COMPONENT_OPS_16                                           \
    .cm_open     = UCT_COMPAT_UNSUPPORTED(uct_component_cm_open_func_t),  \
    .rkey_ptr    = UCT_COMPAT_UNSUPPORTED(uct_component_rkey_ptr_func_t), \
    .md_vfs_init = (uct_component_md_vfs_init_func_t)(void (*)(           \
            void))ucs_empty_function
/* clang-format on */


#if UCT_COMPAT_SINCE(14)
typedef uct_md_attr_v2_t uct_compat_md_attr_t;
#else
typedef uct_md_attr_t uct_compat_md_attr_t;
#endif

/* Describes a memory domain that allocates no memory. With UCT_MD_FLAG_REG in
 * @a flags, it registers host memory. */
void uct_compat_md_attr_fill(uct_compat_md_attr_t *attr, uint64_t flags,
                             size_t rkey_size, ucs_linear_func_t reg_cost);

/*
 * From 1.14 on, UCP keeps the buffers of its messages registered in a cache,
 * whatever the memory domain says, and deregisters them some time after they
 * are unmapped. This copy gives zeros for memory that has gone. It is NULL
 * where UCP deregisters before it gives a buffer back.
 */
#if UCT_COMPAT_SINCE(14)
#define UCT_COMPAT_GUARDED_COPY uct_compat_guarded_copy
#else
#define UCT_COMPAT_GUARDED_COPY NULL
#endif

void *uct_compat_guarded_copy(void *to, const void *from, size_t length);

/* Reads UCX_<name> for each field, from the environment and UCX's files. */
ucs_status_t
uct_compat_config_read(void *config, ucs_config_field_t *fields, size_t size);

END_C_DECLS

#endif
