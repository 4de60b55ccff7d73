libptracer_a_SOURCES += \
	src/model/address.h \
	src/model/event.h \
	src/model/type.h \
	src/model/value.c \
	src/model/value.h
