libptracer_a_SOURCES += \
	src/filter/filter.c \
	src/filter/filter.h \
	src/filter/guard.c \
	src/filter/guard.h \
	src/filter/policy.c \
	src/filter/policy.h \
	src/filter/queue.c \
	src/filter/queue.h \
	src/filter/trigger.c \
	src/filter/trigger.h
