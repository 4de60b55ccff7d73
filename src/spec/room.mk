libptracer_a_SOURCES += \
	src/spec/item.c \
	src/spec/item.h \
	src/spec/pattern.h \
	src/spec/quantity.h \
	src/spec/rule.h
