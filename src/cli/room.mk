libptracer_a_SOURCES += \
	src/cli/read.h
