libptracer_a_SOURCES += \
	src/calltree/routines.c \
	src/calltree/routines.h \
	src/calltree/sorter.c \
	src/calltree/sorter.h \
	src/calltree/stacks.c \
	src/calltree/stacks.h \
	src/calltree/tally.c \
	src/calltree/tally.h \
	src/calltree/tree.c \
	src/calltree/tree.h
