libptracer_a_SOURCES += \
	src/filter/call.c \
	src/filter/call.h \
	src/filter/filter.c \
	src/filter/filter.h \
	src/filter/guard.c \
	src/filter/guard.h \
	src/filter/guard_private.h \
	src/filter/guard_verdict.c \
	src/filter/policy.c \
	src/filter/policy.h \
	src/filter/queue.c \
	src/filter/queue.h \
	src/filter/trigger.c \
	src/filter/trigger.h
