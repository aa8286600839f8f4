AC_PREREQ([2.69])
AC_INIT([ucx-fabrics], [1.0])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIR([config/m4])
AC_CONFIG_SRCDIR([config/m4/ucx.m4])
dnl UCX's headers include their own "config.h", so ours has another name.
AC_CONFIG_HEADERS([ucx_fabrics_config.h])

AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat warnings in src/ as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

FABRICS_CHECK_UCX

PKG_CHECK_MODULES([LIBNL], [libnl-3.0 libnl-route-3.0])

PKG_CHECK_MODULES([GTEST], [gtest], [have_gtest=yes], [have_gtest=no])
AM_CONDITIONAL([HAVE_GTEST], [test "$have_gtest" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
