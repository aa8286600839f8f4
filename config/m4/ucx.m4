dnl FABRICS_PREFIX_LDFLAGS(VARIABLE, PREFIX, LIBRARY)
dnl Sets VARIABLE to find LIBRARY in PREFIX, when linking and when running.
AC_DEFUN([FABRICS_PREFIX_LDFLAGS], [
fabrics_libdir=$2/lib
for fabrics_dir in "$2"/lib64 "$2"/lib/$host_cpu-*; do
    AS_IF([test -e "$fabrics_dir/lib$3.so"], [fabrics_libdir=$fabrics_dir])
done
$1="-L$fabrics_libdir -Wl,-rpath,$fabrics_libdir"
])

dnl FABRICS_CHECK_UCX
dnl Finds the installed UCX and the source of the same release, and rebuilds the
dnl headers that UCX's own configure would have made. Sets UCX_VERSION,
dnl UCX_PREFIX, UCX_SRC, UCX_CPPFLAGS and UCX_LDFLAGS.
AC_DEFUN([FABRICS_CHECK_UCX], [
AC_ARG_WITH([ucx],
    [AS_HELP_STRING([--with-ucx=PREFIX], [the installed UCX (default: the one on PATH)])])
AC_ARG_WITH([ucx-src],
    [AS_HELP_STRING([--with-ucx-src=DIR], [the source of that UCX release (default: _deps/)])])

AS_IF([test -n "$with_ucx" && test "$with_ucx" != yes],
      [AC_PATH_PROG([UCX_INFO], [ucx_info], [], [$with_ucx/bin])],
      [AC_PATH_PROG([UCX_INFO], [ucx_info])])
AS_IF([test -z "$UCX_INFO"],
      [AC_MSG_ERROR([ucx_info not found: run contrib/setup.sh, or pass --with-ucx=PREFIX])])
UCX_PREFIX=`cd "\`dirname "$UCX_INFO"\`/.." && pwd -P`
AS_IF([test "$UCX_PREFIX" = /], [UCX_PREFIX=/usr])

AC_MSG_CHECKING([the version of UCX])
ucx_version_h=$UCX_PREFIX/include/uct/api/version.h
UCX_VERSION=`sed -n 's/^#define UCT_VERNO_STRING *"\(.*\)"/\1/p' "$ucx_version_h" 2>/dev/null`
AS_IF([test -z "$UCX_VERSION"],
      [AC_MSG_ERROR([cannot read $ucx_version_h: install UCX's headers (libucx-dev)])])
AC_MSG_RESULT([$UCX_VERSION])
AS_VERSION_COMPARE([$UCX_VERSION], [1.13],
      [AC_MSG_ERROR([UCX $UCX_VERSION is too old: 1.13 or later is needed])])
AS_VERSION_COMPARE([$UCX_VERSION], [1.22.999], [], [],
      [AC_MSG_WARN([UCX $UCX_VERSION is newer than any that src/uct/compat knows])])
AS_VERSION_COMPARE([$UCX_VERSION], [1.22], [ucx_has_plugins=no],
      [ucx_has_plugins=yes], [ucx_has_plugins=yes])
AM_CONDITIONAL([UCX_HAS_PLUGINS], [test "$ucx_has_plugins" = yes])

AC_MSG_CHECKING([for the source of UCX $UCX_VERSION])
ucx_src_hint="run contrib/setup.sh, or unpack the source of UCX $UCX_VERSION and pass --with-ucx-src=DIR"
UCX_SRC=${with_ucx_src:-$srcdir/_deps/ucx-$UCX_VERSION}
AS_IF([test ! -f "$UCX_SRC/src/uct/base/uct_iface.h"],
      [AC_MSG_ERROR([$UCX_SRC holds no UCX source: $ucx_src_hint])])
UCX_SRC=`cd "$UCX_SRC" && pwd`
ucx_src_version=`sed -n -E 's/^define\(.ucx_ver_(major|minor|patch)., *(@<:@0-9@:>@+)\).*/\2/p' \
                 "$UCX_SRC/configure.ac" | paste -s -d . -`
AS_IF([test "$ucx_src_version" != "$UCX_VERSION"],
      [AC_MSG_ERROR([$UCX_SRC is UCX $ucx_src_version, but the library in $UCX_PREFIX is $UCX_VERSION: $ucx_src_hint])])
AC_MSG_RESULT([$UCX_SRC])

dnl Build options change the layout of UCX's structures, so config.h has to be
dnl that of the installed library. The version headers are copied, or else the
dnl compiler would quietly take those of whichever UCX the system has.
dnl A file that is the same keeps its date, or all would be compiled again.
AC_CONFIG_COMMANDS([ucx-include], [
    mkdir -p ucx-include/uct/api ucx-include/ucp/api
    "$UCX_INFO" -b | grep '^#define' |
        grep -v -E '^#define (PACKAGE|VERSION|restrict)' >ucx-include/config.new ||
    AC_MSG_ERROR([cannot get the build options of UCX from $UCX_INFO -b])
    cmp -s ucx-include/config.new ucx-include/config.h ||
        cp ucx-include/config.new ucx-include/config.h
    rm ucx-include/config.new
    for ucx_header in uct/api/version.h ucp/api/ucp_version.h; do
        cmp -s "$UCX_PREFIX/include/$ucx_header" ucx-include/$ucx_header ||
            cp "$UCX_PREFIX/include/$ucx_header" ucx-include/$ucx_header ||
            AC_MSG_ERROR([cannot copy $UCX_PREFIX/include/$ucx_header])
    done
], [UCX_PREFIX='$UCX_PREFIX' UCX_INFO='$UCX_INFO'])

UCX_CPPFLAGS='-D_GNU_SOURCE -isystem $(abs_top_builddir)/ucx-include -isystem $(UCX_SRC)/src -include config.h'
AS_IF([test "$UCX_PREFIX" != /usr], [FABRICS_PREFIX_LDFLAGS([UCX_LDFLAGS], [$UCX_PREFIX], [uct])])

AC_SUBST([UCX_VERSION])
AC_SUBST([UCX_PREFIX])
AC_SUBST([UCX_SRC])
AC_SUBST([UCX_CPPFLAGS])
AC_SUBST([UCX_LDFLAGS])
])
