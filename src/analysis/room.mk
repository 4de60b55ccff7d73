libptracer_a_SOURCES += \
	src/analysis/diff.c \
	src/analysis/graph.c \
	src/analysis/graph.h \
	src/analysis/info.c \
	src/analysis/info.h \
	src/analysis/reading.c \
	src/analysis/reading.h \
	src/analysis/replay.c \
	src/analysis/replay.h \
	src/analysis/report.c \
	src/analysis/report.h \
	src/analysis/scan.c \
	src/analysis/selection.c \
	src/analysis/selection.h \
	src/analysis/sheet.c \
	src/analysis/sheet.h \
	src/analysis/slowest.c \
	src/analysis/totals.c \
	src/analysis/totals.h

dist_man_MANS += man/ptracer-read.1
