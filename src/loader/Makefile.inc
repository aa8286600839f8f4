# One loader serves every UCX release, and links none of them.
pkglib_LTLIBRARIES = src/loader/libucx_fabrics_loader.la
src_loader_libucx_fabrics_loader_la_SOURCES = src/loader/loader.c \
                                              src/loader/loader.h \
                                              src/loader/running_ucx.c \
                                              src/loader/running_ucx.h
src_loader_libucx_fabrics_loader_la_LDFLAGS = -module -avoid-version -Wl,-z,defs
src_loader_libucx_fabrics_loader_la_LIBADD  = -ldl -lpthread

# The options of UCX that change its structures, for the loader to compare.
nodist_module_DATA = ucx-build
CLEANFILES        += ucx-build

ucx-build: ucx-include/config.h
	$(AM_V_GEN)awk '{ defined[$$2] = 1 } END { printf "assert=%d stats=%d\n", \
	    defined["ENABLE_ASSERT"], defined["ENABLE_STATS"] }' \
	    ucx-include/config.h >$@
