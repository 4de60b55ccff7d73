# One non-recursive build. Each room lists its own files in its room.mk.
ACLOCAL_AMFLAGS = -I m4

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wundef $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir) $(DEPS_CFLAGS:-I%=-isystem %)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(SANITIZE)
LDADD = libptracer.a $(DEPS_LIBS) -lm

bin_PROGRAMS = ptracer
ptracer_SOURCES = src/cli/main.c

# Everything but main, so that unit tests and fuzzers link the same code.
noinst_LIBRARIES = libptracer.a
libptracer_a_SOURCES =

dist_man_MANS =
EXTRA_DIST = bootstrap examples $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/*.md $(srcdir)/docs)) \
	$(addprefix debian/,changelog control copyright libptracer-ctl-dev.install libptracer-ctl1.install \
	libptracer-ctl1.symbols not-installed ptracer.docs ptracer.examples ptracer.install \
	ptracer.lintian-overrides rules source)
CLEANFILES =

include src/base/room.mk
include src/model/room.mk
include arch/room.mk
include src/spec/room.mk
include src/debuginfo/room.mk
include src/filter/room.mk
include src/calltree/room.mk
include formats/room.mk
include src/tracee/room.mk
include src/analysis/room.mk
include src/capture/room.mk
include src/engine/room.mk
include src/session/room.mk
include src/control/room.mk
include src/cli/room.mk
include src/ctl/room.mk
include completion/room.mk
include tests/room.mk

# The version comes on the command line, so no header tells make that it has changed.
VERSIONED_OBJECTS = src/cli/main.$(OBJEXT) formats/store/writer.$(OBJEXT)
$(VERSIONED_OBJECTS): $(srcdir)/configure.ac

dist-hook:
	chmod -R u+w "$(distdir)"
	find "$(distdir)" -name __pycache__ -prune -exec rm -r {} +
