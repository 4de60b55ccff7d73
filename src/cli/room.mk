libptracer_a_SOURCES += \
	src/cli/read.h \
	src/cli/repl.h
