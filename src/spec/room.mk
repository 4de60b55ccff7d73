libptracer_a_SOURCES += \
	src/spec/pattern.h \
	src/spec/quantity.h \
	src/spec/rule.h
