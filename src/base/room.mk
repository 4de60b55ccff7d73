libptracer_a_SOURCES += \
	src/base/alloc.c \
	src/base/alloc.h \
	src/base/arena.c \
	src/base/arena.h \
	src/base/bytes.c \
	src/base/bytes.h \
	src/base/cleanup.h \
	src/base/clock.h \
	src/base/error.c \
	src/base/error.h \
	src/base/file.c \
	src/base/file.h \
	src/base/map.c \
	src/base/map.h \
	src/base/near.c \
	src/base/near.h \
	src/base/say.c \
	src/base/say.h \
	src/base/spawn.c \
	src/base/spawn.h \
	src/base/text.c \
	src/base/text.h \
	src/base/vec.h
