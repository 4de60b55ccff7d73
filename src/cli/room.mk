libptracer_a_SOURCES += \
	src/cli/list.h \
	src/cli/read.h \
	src/cli/repl.h \
	src/cli/repl/complete.c \
	src/cli/repl/complete.h \
	src/cli/repl/console.c \
	src/cli/repl/console.h \
	src/cli/repl/editor.c \
	src/cli/repl/editor.h \
	src/cli/repl/link.c \
	src/cli/repl/link.h \
	src/cli/repl/listing.c \
	src/cli/repl/listing.h \
	src/cli/repl/repl.c \
	src/cli/repl/verbs.c \
	src/cli/repl/verbs.h
