libptracer_a_SOURCES += \
	arch/arch.h \
	arch/code.h \
	arch/guard.h \
	arch/jump_plan.h \
	arch/jump_ring.h \
	arch/jump_stub.h \
	arch/x86_64/decode.c \
	arch/x86_64/decode.h \
	arch/x86_64/guard.c \
	arch/x86_64/guard_code.S \
	arch/x86_64/idioms.c \
	arch/x86_64/jump_body.h \
	arch/x86_64/jump_code.S \
	arch/x86_64/jump_emit.c \
	arch/x86_64/jump_emit.h \
	arch/x86_64/jump_frame.h \
	arch/x86_64/jump_hook.c \
	arch/x86_64/jump_plan.c \
	arch/x86_64/jump_reads.c \
	arch/x86_64/jump_text.c \
	arch/x86_64/jump_thread.c \
	arch/x86_64/regs.c \
	arch/x86_64/regs.h \
	arch/x86_64/step.c
