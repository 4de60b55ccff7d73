libptracer_a_SOURCES += \
	src/model/address.h \
	src/model/command.h \
	src/model/ctl.h \
	src/model/ctype.h \
	src/model/event.h \
	src/model/event_copy.c \
	src/model/event_copy.h \
	src/model/item.c \
	src/model/item.h \
	src/model/location.h \
	src/model/plan.h \
	src/model/spec.h \
	src/model/type.h \
	src/model/value.c \
	src/model/value.h
