libptracer_a_SOURCES += \
	src/engine/budget.c \
	src/engine/budget.h \
	src/engine/engine.h \
	src/engine/jump/form.c \
	src/engine/jump/form.h \
	src/engine/jump/keeper.c \
	src/engine/jump/keeper.h \
	src/engine/jump/ring.c \
	src/engine/jump/ring.h \
	src/engine/jump/sieve.c \
	src/engine/jump/sieve.h \
	src/engine/jump/ticks.c \
	src/engine/jump/ticks.h
