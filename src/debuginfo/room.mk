libptracer_a_SOURCES += \
	src/debuginfo/debug_file.c \
	src/debuginfo/debug_file.h \
	src/debuginfo/demangle.c \
	src/debuginfo/demangle.h \
	src/debuginfo/elf.c \
	src/debuginfo/elf.h \
	src/debuginfo/frames.c \
	src/debuginfo/functions.h \
	src/debuginfo/image.c \
	src/debuginfo/image.h \
	src/debuginfo/names.c \
	src/debuginfo/private.h \
	src/debuginfo/symbols.c
