libptracer_a_SOURCES += \
	src/capture/capture.h \
	src/capture/compile.h
