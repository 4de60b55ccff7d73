#include "engine/trap/actions.h"

#include "engine/hold.h"
#include "engine/trap/guard.h"
#include "engine/trap/masks.h"

#include <sys/syscall.h>

struct error *actions_exchange(struct process *process, int number,
                               const struct signal_action *next, struct signal_action *old)
{
    struct signal_action actions[2] = {0};
    struct injection call = {
        .call = {SYS_rt_sigaction, number, 0, sizeof *actions, sizeof actions->mask},
        .data = actions,
        .size = sizeof actions,
        .pointers = (next ? 1U << 2 : 0) | 1U << 3,
    };
    if (next)
        actions[0] = *next;
    TRY(space_syscall(process->space, process, &call));
    if (old)
        *old = actions[1];
    return NULL;
}

static void note_stripped(struct process *process, int number, bool stripped)
{
    process->stripped_actions &= ~SIGNAL_BIT(number);
    process->stripped_actions |= stripped ? SIGNAL_BIT(number) : 0;
    if (!process->guest)
        guard_publish_stripped(process->space, process->stripped_actions);
}

struct error *actions_change(struct process *process, int number, const struct signal_action *next,
                             struct signal_action *old)
{
    struct signal_action real = next ? *next : (struct signal_action){0};
    bool strips = real.handler > (uintptr_t)SIG_IGN && real.mask & TRAP_BIT;
    real.mask &= strips ? ~TRAP_BIT : ~UINT64_C(0);
    TRY(actions_exchange(process, number, next ? &real : NULL, old));
    old->mask |= process->stripped_actions & SIGNAL_BIT(number) ? TRAP_BIT : 0;
    if (next)
        note_stripped(process, number, strips);
    return NULL;
}

struct error *actions_strip(struct process *process, uint64_t caught)
{
    for (int number = 1; number < NSIG && process->guarded; number++) {
        struct signal_action action = {0};
        if (number != SIGTRAP && caught & SIGNAL_BIT(number))
            TRY(actions_exchange(process, number, NULL, &action));
        if (action.mask & TRAP_BIT) {
            action.mask &= ~TRAP_BIT;
            note_stripped(process, number, true);
            TRY(actions_exchange(process, number, &action, NULL));
        }
    }
    return NULL;
}

struct error *actions_restore(struct process *process)
{
    for (int number = 1; number < NSIG; number++) {
        struct signal_action action;
        if (!(process->stripped_actions & SIGNAL_BIT(number)))
            continue;
        TRY(actions_exchange(process, number, NULL, &action));
        action.mask |= TRAP_BIT;
        TRY(actions_exchange(process, number, &action, NULL));
        process->stripped_actions &= ~SIGNAL_BIT(number);
    }
    return NULL;
}
