libptracer_a_SOURCES += \
	src/control/client.h \
	src/control/options.h \
	src/control/server.h
