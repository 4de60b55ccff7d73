lib_LTLIBRARIES = libptracer-ctl.la
include_HEADERS = src/ctl/ptracer-ctl.h
dist_man_MANS += man/libptracer-ctl.3
EXTRA_DIST += src/ctl/LICENSE src/ctl/ptracer-ctl.pc.in src/ctl/symbols.map

# It is loaded into other people's programs, so it is built without the sanitizers.
libptracer_ctl_la_SOURCES = src/ctl/ctl.c
libptracer_ctl_la_CPPFLAGS = -D_GNU_SOURCE
libptracer_ctl_la_CFLAGS = -std=gnu11 $(WARNINGS)
libptracer_ctl_la_LDFLAGS = -version-info 1:0:0 -no-undefined -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/src/ctl/symbols.map
EXTRA_libptracer_ctl_la_DEPENDENCIES = src/ctl/symbols.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ptracer-ctl.pc
CLEANFILES += ptracer-ctl.pc

ptracer-ctl.pc: src/ctl/ptracer-ctl.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' \
		$(srcdir)/src/ctl/ptracer-ctl.pc.in >$@

CTL_FUNCTIONS = ptracer_start ptracer_stop ptracer_session_start ptracer_session_stop ptracer_mark

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(man3dir)"
	for name in $(CTL_FUNCTIONS); do \
		ln -sf libptracer-ctl.3 "$(DESTDIR)$(man3dir)/$$name.3" || exit; \
	done

uninstall-local:
	for name in $(CTL_FUNCTIONS); do rm -f "$(DESTDIR)$(man3dir)/$$name.3"; done
