AC_PREREQ([2.69])
AC_INIT([ptracer], [0.2.1])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([autotools])
AC_CONFIG_MACRO_DIRS([m4])
dnl No config.h: with one, `all` starts a second make, which races with any other goal.
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AS_CASE([$host], [x86_64-*linux*], [], [AC_MSG_ERROR([ptracer runs on Linux x86-64, not on $host])])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
dnl The default, cru, makes ar print a warning.
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [$AR_FLAGS])
LT_INIT([disable-static])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

dnl NEED_MODULE(VARIABLE, PKG-CONFIG MODULE, DEBIAN PACKAGE)
missing=
AC_DEFUN([NEED_MODULE], [PKG_CHECK_MODULES([$1], [$2], [
    DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS"
    DEPS_LIBS="$DEPS_LIBS $$1_LIBS"], [missing="$missing $3"])])
NEED_MODULE([DW], [libdw libelf], [libdw-dev])
NEED_MODULE([CAPSTONE], [capstone], [libcapstone-dev])
NEED_MODULE([JSONC], [json-c], [libjson-c-dev])
NEED_MODULE([ZSTD], [libzstd], [libzstd-dev])
NEED_MODULE([ZLIB], [zlib], [zlib1g-dev])
NEED_MODULE([LZMA], [liblzma], [liblzma-dev])
NEED_MODULE([UNWIND], [libunwind-ptrace libunwind-generic], [libunwind-dev])
NEED_MODULE([EDIT], [libedit], [libedit-dev])
AC_CHECK_LIB([iberty], [cplus_demangle], [DEPS_LIBS="$DEPS_LIBS -liberty"],
    [missing="$missing libiberty-dev"])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([libraries are missing; on Debian, install:$missing])])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes], [AC_SUBST([SANITIZE],
    ['-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
