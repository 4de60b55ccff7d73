libptracer_a_SOURCES += \
	src/control/client.h \
	src/control/help.c \
	src/control/options.c \
	src/control/options.h \
	src/control/scan.c \
	src/control/scan.h \
	src/control/server.h \
	src/control/table.c \
	src/control/table.h \
	src/control/words.c \
	src/control/words.h
