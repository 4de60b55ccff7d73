libptracer_a_SOURCES += \
	arch/arch.h \
	arch/code.h \
	arch/guard.h \
	arch/x86_64/decode.c \
	arch/x86_64/decode.h \
	arch/x86_64/guard.c \
	arch/x86_64/guard_code.S \
	arch/x86_64/idioms.c \
	arch/x86_64/regs.c \
	arch/x86_64/regs.h \
	arch/x86_64/step.c
