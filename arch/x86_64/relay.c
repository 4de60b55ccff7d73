#include "arch/relay.h"

#include <errno.h>

_Static_assert(offsetof(struct relay_frame, sp) == RELAY_SP, "layout");
_Static_assert(offsetof(struct relay_frame, arguments) == RELAY_ARGUMENTS, "layout");
_Static_assert(offsetof(struct relay_frame, pc) == RELAY_PC, "layout");
_Static_assert(offsetof(struct relay_frame, pc_if_more) == RELAY_PC_IF_MORE, "layout");
_Static_assert(offsetof(struct relay_frame, if_more) == RELAY_IF_MORE, "layout");
_Static_assert(offsetof(struct relay_frame, if_zero) == RELAY_IF_ZERO, "layout");
_Static_assert(offsetof(struct relay_frame, if_failed) == RELAY_IF_FAILED, "layout");
_Static_assert(offsetof(struct relay_frame, then) == RELAY_THEN, "layout");
_Static_assert(offsetof(struct relay_frame, vetoes) == RELAY_VETOES, "layout");
_Static_assert(offsetof(struct relay_frame, poll.revents) == RELAY_EVENTS, "layout");

extern const uint8_t x86_relay[], x86_relay_answered[], x86_relay_leaving[], x86_relay_last[],
    x86_relay_end[];

static size_t offset_of(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)x86_relay;
}

struct bytes arch_relay_code(void)
{
    return bytes_of(x86_relay, offset_of(x86_relay_end));
}

/* A call's number goes where its result comes back. */
void arch_relay_repeat(struct relay_frame *frame)
{
    frame->pc_if_more = frame->pc - ARCH_SYSCALL_SIZE;
    frame->if_more = frame->number - 1;
}

enum relay_stage arch_relay_stage(struct regs *regs, size_t offset, long *result)
{
    if (offset == offset_of(x86_relay_last)) {
        arch_set_pc(regs, regs->gp.rcx);
        return RELAY_DONE;
    }
    *result = (long)(offset < offset_of(x86_relay_leaving) ? regs->gp.rax : regs->gp.r11);
    bool is_interrupted =
        *result == -EINTR || (-*result >= ERESTARTSYS && -*result <= ERESTART_RESTARTBLOCK);
    return offset < offset_of(x86_relay_answered) || is_interrupted ? RELAY_WAITING
                                                                    : RELAY_ANSWERED;
}
