libptracer_a_SOURCES += \
	src/spec/condition.c \
	src/spec/condition.h \
	src/spec/item.c \
	src/spec/item.h \
	src/spec/literal.c \
	src/spec/literal.h \
	src/spec/pattern.c \
	src/spec/pattern.h \
	src/spec/quantity.c \
	src/spec/quantity.h \
	src/spec/regex_limits.c \
	src/spec/regex_limits.h \
	src/spec/rule.c \
	src/spec/rule.h
