libptracer_a_SOURCES += \
	src/session/tracer.h
