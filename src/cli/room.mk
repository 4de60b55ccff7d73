libptracer_a_SOURCES += \
	src/cli/list.h \
	src/cli/read.h \
	src/cli/repl.h
