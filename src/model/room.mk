libptracer_a_SOURCES += \
	src/model/address.h \
	src/model/command.h \
	src/model/ctl.h \
	src/model/event.h \
	src/model/spec.h \
	src/model/type.h \
	src/model/value.c \
	src/model/value.h
