# One loader and one plug-in serve every UCX release, and link none of them.
noinst_LTLIBRARIES              += src/loader/libmodules.la
src_loader_libmodules_la_LIBADD  = src/uct/compat/librunning.la
src_loader_libmodules_la_SOURCES = src/loader/loader.h src/loader/modules.c \
                                   src/loader/modules.h

pkglib_LTLIBRARIES = src/loader/libucx_fabrics_loader.la
src_loader_libucx_fabrics_loader_la_SOURCES = src/loader/loader.c
src_loader_libucx_fabrics_loader_la_LDFLAGS = -module -avoid-version -Wl,-z,defs
src_loader_libucx_fabrics_loader_la_LIBADD  = src/loader/libmodules.la -lpthread

pkglib_LTLIBRARIES += src/loader/libuct_fabrics.la
src_loader_libuct_fabrics_la_SOURCES = src/loader/plugin.c
src_loader_libuct_fabrics_la_LDFLAGS = -module -version-info 0:0:0 -Wl,-z,defs
src_loader_libuct_fabrics_la_LIBADD  = src/loader/libmodules.la

# The options of UCX that change its structures, for the loader to compare.
nodist_module_DATA = ucx-build
CLEANFILES        += ucx-build

ucx-build: ucx-include/config.h
	$(AM_V_GEN)awk '{ defined[$$2] = 1 } END { printf "assert=%d stats=%d\n", \
	    defined["ENABLE_ASSERT"], defined["ENABLE_STATS"] }' \
	    ucx-include/config.h >$@
