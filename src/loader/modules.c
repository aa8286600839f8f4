/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "modules.h"
#include "loader.h"

#include <uct/compat/name_list.h>
#include <uct/compat/running_ucx.h>

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>


/* In each module directory: the options of the UCX that it was built for */
#define FABRICS_BUILD_RECORD "ucx-build"


/* How a job asks for a module */
typedef struct {
    const char *file;
    const char *setting;
    const char *name;
} fabrics_request_t;


static const fabrics_request_t fabrics_requests[] = {
        {"libuct_usnic.so.0", "UCX_TLS", "usnic_ud"},
        {"libuct_ibud.so.0", "UCX_TLS", "ib_ud"},
        {"libuct_sockcm.so.0", "UCX_SOCKADDR_TLS_PRIORITY", "sockcm"},
        {NULL, NULL, NULL}};


static bool fabrics_is_verbose(void)
{
    const char *level = getenv("UCX_LOG_LEVEL");

    return (level != NULL) && (strcasecmp(level, "fatal") != 0) &&
           (strcasecmp(level, "error") != 0) &&
           (strcasecmp(level, "warn") != 0);
}

static bool fabrics_is_required(void)
{
    const char *value = getenv(FABRICS_REQUIRED_ENV);

    return (value != NULL) && (strcmp(value, "1") == 0);
}

static bool fabrics_request_is_made(const fabrics_request_t *request)
{
    return uct_compat_list_names(getenv(request->setting), request->name);
}

static bool fabrics_module_is_requested(const char *file)
{
    const fabrics_request_t *request;

    for (request = fabrics_requests; request->file != NULL; ++request) {
        if (strcmp(request->file, file) == 0) {
            return fabrics_request_is_made(request);
        }
    }

    return false;
}

static bool fabrics_request_is_unmet(const fabrics_request_t *request)
{
    return fabrics_request_is_made(request) &&
           !fabrics_library_is_loaded(request->file);
}

static bool fabrics_build_matches(const char *dir, const fabrics_ucx_t *ucx)
{
    char path[PATH_MAX + sizeof(FABRICS_BUILD_RECORD)];
    char build[sizeof(ucx->build)];
    FILE *record;

    snprintf(path, sizeof(path), "%s/" FABRICS_BUILD_RECORD, dir);
    record = fopen(path, "re");
    if (record == NULL) {
        fabrics_say("not loaded: no modules for UCX %s (%s): %s: %s; build "
                    "ucx-fabrics for that UCX with --with-ucx=PREFIX",
                    ucx->version, ucx->path, path, strerror(errno));
        return false;
    }

    if (fgets(build, sizeof(build), record) == NULL) {
        build[0] = '\0';
    }

    fclose(record);
    build[strcspn(build, "\n")] = '\0';
    if (strcmp(build, ucx->build) != 0) {
        fabrics_say("not loaded: the modules in %s are for a UCX built with "
                    "'%s', but %s has '%s'; build ucx-fabrics for that UCX "
                    "with --with-ucx=PREFIX",
                    dir, build, ucx->path, ucx->build);
        return false;
    }

    return true;
}

/* Fills dir[PATH_MAX] with the directory of the modules that fit, or says why
 * there is none. */
static bool fabrics_module_dir_find(const void *caller, char *dir)
{
    const char *problem;
    fabrics_ucx_t ucx;
    Dl_info self;
    char *name;

    problem = fabrics_ucx_identify(caller, &ucx);
    if (problem != NULL) {
        fabrics_say("not loaded into %s: %s", ucx.path, problem);
        return false;
    }

    if (!dladdr(fabrics_requests, &self) ||
        (realpath(self.dli_fname, dir) == NULL)) {
        fabrics_say("not loaded: cannot find the directory of %s; give its "
                    "absolute path in LD_PRELOAD or UCX_PLUGIN_PATH",
                    FABRICS_LOADER_FILE);
        return false;
    }

    name = strrchr(dir, '/') + 1;
    snprintf(name, PATH_MAX - (name - dir), "%s", ucx.version);
    return fabrics_build_matches(dir, &ucx);
}

static void fabrics_module_load(const char *dir, const char *file)
{
    char path[PATH_MAX + NAME_MAX + 1];

    /* Another copy may have come as a plug-in, or through another loader */
    if (fabrics_library_is_loaded(file)) {
        return;
    }

    /* The module's constructors register it. A host may well lack the libraries
     * of a module that the job has no use for, so that is not worth a word. */
    snprintf(path, sizeof(path), "%s/%s", dir, file);
    if ((dlopen(path, RTLD_NOW | RTLD_LOCAL) == NULL) &&
        (fabrics_module_is_requested(file) || fabrics_is_verbose())) {
        fabrics_say("cannot load %s: %s", path, dlerror());
    }
}

static int fabrics_is_module(const struct dirent *entry)
{
    return fnmatch("libuct_*.so.0", entry->d_name, 0) == 0;
}

/* Not alphasort: ranks should list the same order, whatever their locale */
static int
fabrics_compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void fabrics_modules_load(const char *dir)
{
    char path[PATH_MAX + NAME_MAX + 1];
    const fabrics_request_t *request;
    struct dirent **entries;
    int count, i;

    count = scandir(dir, &entries, fabrics_is_module, fabrics_compare_names);
    if (count < 0) {
        fabrics_say("not loaded: cannot list %s: %s", dir, strerror(errno));
        return;
    }

    for (i = 0; i < count; ++i) {
        fabrics_module_load(dir, entries[i]->d_name);
        free(entries[i]);
    }

    free(entries);

    for (request = fabrics_requests; request->file != NULL; ++request) {
        snprintf(path, sizeof(path), "%s/%s", dir, request->file);
        if (fabrics_request_is_unmet(request) && (access(path, F_OK) != 0)) {
            fabrics_say("%s names %s, but %s is not installed",
                        request->setting, request->name, path);
        }
    }
}

void fabrics_modules_find_and_load(const void *caller)
{
    char dir[PATH_MAX];

    if (fabrics_module_dir_find(caller, dir)) {
        fabrics_modules_load(dir);
    }
}

bool fabrics_modules_suffice(void)
{
    const fabrics_request_t *request;

    for (request = fabrics_requests; request->file != NULL; ++request) {
        if (fabrics_is_required() && fabrics_request_is_unmet(request)) {
            fabrics_say("refusing to run without %s, which %s names; set %s=0 "
                        "to allow that",
                        request->name, request->setting, FABRICS_REQUIRED_ENV);
            return false;
        }
    }

    return true;
}
