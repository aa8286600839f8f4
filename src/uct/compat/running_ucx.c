/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "running_ucx.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>


typedef void (*fabrics_get_version_func_t)(unsigned *major, unsigned *minor,
                                           unsigned *release);
typedef void (*fabrics_group_init_func_t)(void *group);


void fabrics_say(const char *format, ...)
{
    char host[HOST_NAME_MAX + 1] = "";
    char text[2 * PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    gethostname(host, sizeof(host) - 1);
    fprintf(stderr, "[%s:%d] ucx-fabrics: %s\n", host, getpid(), text);
}

/* A new reference to a library that is already loaded, or NULL. */
static void *fabrics_library_find(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
}

bool fabrics_library_is_loaded(const char *soname)
{
    void *library = fabrics_library_find(soname);

    if (library != NULL) {
        dlclose(library);
    }

    return library != NULL;
}

/* Looks in a loaded library and in what it depends on. */
static void *fabrics_library_symbol(const char *library_name, const char *name)
{
    void *library = fabrics_library_find(library_name);
    Dl_info found, self;
    void *symbol;

    if (library == NULL) {
        return NULL;
    }

    symbol = dlsym(library, name);
    dlclose(library);

    /* The scope of the main program includes the loader's own hook */
    if ((symbol == NULL) || !dladdr(symbol, &found) ||
        !dladdr((void *)fabrics_library_symbol, &self) ||
        (found.dli_fbase == self.dli_fbase)) {
        return NULL;
    }

    return symbol;
}

void *fabrics_ucx_symbol(const void *caller, const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    Dl_info info;

    /* MPI libraries and Python open UCX with RTLD_LOCAL, out of that reach */
    if ((symbol == NULL) && dladdr(caller, &info)) {
        symbol = fabrics_library_symbol(info.dli_fname, name);
    }

    /* After a tail call, the return address is in some other library */
    if (symbol == NULL) {
        symbol = fabrics_library_symbol("libuct.so.0", name);
    }

    return symbol;
}

/* libuct and libucs do not tell their version, but the libucp beside them does
 */
static bool fabrics_ucx_read_version(fabrics_ucx_t *ucx)
{
    const char *slash = strrchr(ucx->path, '/');
    int dir_length    = (slash == NULL) ? 0 : (int)(slash + 1 - ucx->path);
    fabrics_get_version_func_t get_version;
    unsigned major, minor, release;
    char path[PATH_MAX];
    void *libucp;

    snprintf(path, sizeof(path), "%.*slibucp.so.0", dir_length, ucx->path);
    libucp = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (libucp == NULL) {
        return false;
    }

    get_version = (fabrics_get_version_func_t)dlsym(libucp, "ucp_get_version");
    if (get_version != NULL) {
        get_version(&major, &minor, &release);
        snprintf(ucx->version, sizeof(ucx->version), "%u.%u.%u", major, minor,
                 release);
    }

    dlclose(libucp);
    return get_version != NULL;
}

/*
 * Two build options change the structures that a module shares with UCX, and
 * the libraries record neither. Statistics bring a function of their own. With
 * assertions, an arbiter group has a guard after its one pointer, which shows
 * when a group is initialized in marked memory.
 */
static bool fabrics_ucx_read_build(fabrics_ucx_t *ucx)
{
    fabrics_group_init_func_t group_init;
    bool has_assert, has_stats;
    uintptr_t group[32];

    group_init = (fabrics_group_init_func_t)fabrics_library_symbol(
            ucx->path, "ucs_arbiter_group_init");
    if (group_init == NULL) {
        return false;
    }

    memset(group, 0xff, sizeof(group));
    group_init(group);
    has_assert = group[1] != UINTPTR_MAX;
    has_stats  = fabrics_library_symbol(ucx->path, "ucs_stats_node_alloc") !=
                NULL;
    snprintf(ucx->build, sizeof(ucx->build), "assert=%d stats=%d", has_assert,
             has_stats);
    return true;
}

const char *fabrics_ucx_identify(const void *caller, fabrics_ucx_t *ucx)
{
    /* Any function that only libuct has */
    const char *marker = "uct_release_component_list";
    const void *symbol = fabrics_ucx_symbol(caller, marker);
    Dl_info info;

    ucx->path = "libuct";
    if ((symbol == NULL) || !dladdr(symbol, &info)) {
        return "it cannot be found in this process";
    }

    /* Otherwise a module would pull in a second UCX and register with that */
    ucx->path = info.dli_fname;
    if (fabrics_library_symbol("libuct.so.0", marker) != symbol) {
        return "it is a private copy, not the shared library libuct.so.0";
    }

    if (!fabrics_ucx_read_version(ucx)) {
        return "no libucp.so.0 beside it tells its version";
    }

    if (!fabrics_ucx_read_build(ucx)) {
        return "its build options cannot be told";
    }

    return NULL;
}
