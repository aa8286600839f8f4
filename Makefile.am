# One non-recursive build: each directory adds its targets from a Makefile.inc.

ACLOCAL_AMFLAGS = -I config/m4

AM_CPPFLAGS = -I$(top_srcdir)/src -include ucx_fabrics_config.h \
              $(UCX_CPPFLAGS) $(LIBNL_CFLAGS)
AM_CFLAGS   = -std=gnu11 -fvisibility=hidden -fno-strict-aliasing \
              -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes \
              -Wstrict-prototypes $(WERROR)
AM_LDFLAGS  = $(UCX_LDFLAGS)

# Modules fit one UCX release only, so each release has its own directory.
moduledir = $(pkglibdir)/$(UCX_VERSION)

# UCX keeps a component on its lists for ever, so a module is never unloaded.
MODULE_LINK = $(AM_LDFLAGS) -module -version-info 0:0:0 \
              -Wl,-z,nodelete -Wl,-z,defs

bin_PROGRAMS       =
bin_SCRIPTS        =
check_PROGRAMS     =
check_LTLIBRARIES  =
dist_man_MANS      =
module_LTLIBRARIES =
noinst_HEADERS     =
noinst_LTLIBRARIES =
TESTS              =
CLEANFILES         =
EXTRA_DIST         = autogen.sh LICENSE README.md contrib docs
EXTRA_DIST        += test/hosts test/verbs test/vic
EXTRA_DIST        += .clang-format .clang-tidy test/gtest/.clang-tidy test/lib.sh \
                     test/conformance test/fuzz test/lint test/unit

include src/ucs_ext/net/Makefile.inc
include src/ucs_ext/rdg/Makefile.inc
include src/uct/compat/Makefile.inc
include src/uct/dgram/Makefile.inc
include src/uct/usnic/Makefile.inc
include src/uct/usnic/xdp/Makefile.inc
include src/uct/usnic/vic/Makefile.inc
include src/uct/ib_ud/Makefile.inc
include src/uct/sockcm/Makefile.inc
include src/loader/Makefile.inc
include src/tools/Makefile.inc
include test/gtest/Makefile.inc
include test/vic_model/Makefile.inc

distclean-local:
	rm -rf ucx-include
