libptracer_a_SOURCES += \
	src/capture/builder.h \
	src/capture/capture.c \
	src/capture/capture.h \
	src/capture/compile.c \
	src/capture/compile.h \
	src/capture/convention.c \
	src/capture/formats.c \
	src/capture/placement.c \
	src/capture/placement.h \
	src/capture/readings.c \
	src/capture/readings.h \
	src/capture/reads.c \
	src/capture/result.c \
	src/capture/roots.c \
	src/capture/shapes.c \
	src/capture/terms.c \
	src/capture/tracked.c \
	src/capture/usage.c \
	src/capture/variants.c

dist_man_MANS += man/ptracer-spec.7
