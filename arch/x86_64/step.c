/* Copies of single instructions that run from a scratch page. */
#include "arch/code.h"

struct planner {
    struct step_plan *plan;
    remote_addr at;
    bool out_of_reach;
};

static void emit(struct planner *planner, const void *bytes, size_t size)
{
    memcpy(planner->plan->code + planner->plan->size, bytes, size);
    planner->plan->size += size;
}

/* Writes, at `offset`, the distance from the end of the code so far to `target`. */
static void aim(struct planner *planner, size_t offset, remote_addr target)
{
    int64_t distance = (int64_t)(target - (planner->at + planner->plan->size));
    int32_t narrow = (int32_t)distance;
    planner->out_of_reach |= narrow != distance;
    memcpy(planner->plan->code + offset, &narrow, sizeof narrow);
}

static void station(struct planner *planner, remote_addr pc, uint8_t pushed, bool done)
{
    struct step_plan *plan = planner->plan;
    plan->stations[plan->station_count++] = (struct step_station){plan->size, pushed, done, pc};
}

static void emit_jump(struct planner *planner, remote_addr target)
{
    emit(planner, "\xe9\0\0\0\0", 5);
    aim(planner, planner->plan->size - 4, target);
}

static void emit_departure(struct planner *planner, remote_addr target)
{
    station(planner, target, 0, true);
    emit_jump(planner, target);
}

/* The copy always comes first, so offsets in the instruction are offsets in the plan. */
static void emit_copy(struct planner *planner, struct bytes code, const struct instruction *what)
{
    emit(planner, code.data, what->length);
    if (what->operand_at)
        aim(planner, what->operand_at, what->operand);
}

/* The same condition, aimed over one jump at another. */
static void plan_branch(struct planner *planner, struct bytes code, remote_addr next,
                        const struct instruction *what)
{
    size_t width = what->length - what->opcode_at == 2 ? 1 : 4;
    emit(planner, code.data, what->length - width);
    emit(planner, "\x05\0\0\0", width);
    emit_departure(planner, next);
    emit_departure(planner, what->target);
}

/* The callee must find the program's own return address, never one in the scratch page. */
static void plan_call(struct planner *planner, remote_addr pc, const struct instruction *what)
{
    remote_addr next = pc + what->length;
    emit(planner, "\xff\x35\x05\0\0\0", 6); /* push 5(%rip) */
    station(planner, pc, 8, false);
    emit_jump(planner, what->target);
    emit(planner, &next, sizeof next);
}

/* The operand can involve the stack pointer, so it is read before anything is pushed. */
static void plan_indirect_call(struct planner *planner, struct bytes code, remote_addr pc,
                               const struct instruction *what)
{
    uint8_t *copy = planner->plan->code;
    remote_addr next = pc + what->length;
    emit_copy(planner, code, what);
    copy[what->opcode_at + 1] |= 0x20; /* call becomes push */
    for (size_t i = 0; i < what->opcode_at; i++)
        if (copy[i] == 0xf2 || copy[i] == 0x66)
            copy[i] = 0x3e; /* prefixes that a call ignores and a push would not */
    station(planner, pc, 8, false);
    emit(planner, "\xff\x34\x24", 3); /* push (%rsp) */
    for (uint8_t half = 0; half < 2; half++) {
        station(planner, pc, 16, false);
        emit(planner, (uint8_t[]){0xc7, 0x44, 0x24, 8 + 4 * half}, 4); /* movl $next, 8(%rsp) */
        emit(planner, &(uint32_t){(uint32_t)(next >> (32 * half))}, 4);
    }
    station(planner, pc, 16, false);
    emit(planner, "\xc3", 1); /* ret, to the callee */
}

struct error *arch_plan_step(struct bytes code, remote_addr pc, remote_addr at,
                             struct step_plan *out)
{
    struct instruction what;
    if (!arch_decode(code, pc, &what))
        return error_new("its instruction cannot be decoded");
    *out = (struct step_plan){0};
    struct planner planner = {.plan = out, .at = at};
    station(&planner, pc, 0, false);
    switch (what.flow) {
    case FLOW_BRANCH:
        plan_branch(&planner, code, pc + what.length, &what);
        break;
    case FLOW_JUMP:
        emit_jump(&planner, what.target);
        break;
    case FLOW_CALL:
        plan_call(&planner, pc, &what);
        break;
    case FLOW_INDIRECT_CALL:
        plan_indirect_call(&planner, code, pc, &what);
        break;
    default:
        emit_copy(&planner, code, &what);
        emit_departure(&planner, pc + what.length);
    }
    if (planner.out_of_reach)
        return error_new("its instruction refers to an address too far from the scratch page");
    return NULL;
}
