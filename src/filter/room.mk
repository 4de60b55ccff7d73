libptracer_a_SOURCES += \
	src/filter/filter.h \
	src/filter/guard.h \
	src/filter/policy.h \
	src/filter/trigger.h
