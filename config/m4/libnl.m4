dnl FABRICS_CHECK_LIBNL
dnl Sets LIBNL_CFLAGS and LIBNL_LIBS. It can do without pkg-config.
AC_DEFUN([FABRICS_CHECK_LIBNL], [
AC_ARG_WITH([libnl],
    [AS_HELP_STRING([--with-libnl=PREFIX], [libnl-3 and libnl-route-3 (default: the system's)])])

AS_CASE([$with_libnl],
    [no], [AC_MSG_ERROR([libnl is needed])],
    [""|yes], [PKG_CHECK_MODULES([LIBNL], [libnl-3.0 libnl-route-3.0], [],
        [LIBNL_CFLAGS=-I/usr/include/libnl3 LIBNL_LIBS="-lnl-route-3 -lnl-3"])],
    [libnl_prefix=`cd "$with_libnl" 2>/dev/null && pwd`
     AS_IF([test ! -f "$libnl_prefix/include/libnl3/netlink/netlink.h"],
           [AC_MSG_ERROR([--with-libnl: $with_libnl/include/libnl3 holds no libnl headers])])
     FABRICS_PREFIX_LDFLAGS([LIBNL_LIBS], [$libnl_prefix], [nl-3])
     LIBNL_CFLAGS=-I$libnl_prefix/include/libnl3
     LIBNL_LIBS="$LIBNL_LIBS -lnl-route-3 -lnl-3"])

AC_MSG_CHECKING([whether libnl links])
libnl_saved_CPPFLAGS=$CPPFLAGS libnl_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $LIBNL_CFLAGS" LIBS="$LIBNL_LIBS $LIBS"
AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <netlink/route/link.h>]],
                     [[return !nl_socket_alloc() || !rtnl_link_alloc();]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([install libnl-3-dev and libnl-route-3-dev, or pass --with-libnl=PREFIX])])
CPPFLAGS=$libnl_saved_CPPFLAGS LIBS=$libnl_saved_LIBS
])
