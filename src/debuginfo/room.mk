libptracer_a_SOURCES += \
	src/debuginfo/debug_file.h \
	src/debuginfo/functions.h \
	src/debuginfo/image.h
