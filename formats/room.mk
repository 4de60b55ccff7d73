libptracer_a_SOURCES += \
	formats/store/writer.h \
	formats/text/show.h \
	formats/text/view.h
