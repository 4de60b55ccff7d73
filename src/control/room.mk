libptracer_a_SOURCES += \
	src/control/client.c \
	src/control/client.h \
	src/control/connection.c \
	src/control/connection.h \
	src/control/help.c \
	src/control/message.c \
	src/control/message.h \
	src/control/options.c \
	src/control/options.h \
	src/control/rendezvous.c \
	src/control/rendezvous.h \
	src/control/scan.c \
	src/control/scan.h \
	src/control/server.c \
	src/control/server.h \
	src/control/table.c \
	src/control/table.h \
	src/control/words.c \
	src/control/words.h

dist_man_MANS += man/ptracer.1
