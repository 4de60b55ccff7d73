/*
 * Evidence from machine code, for where a compiler was free to leave the calling convention and
 * DWARF does not say whether it did. Doubt always counts as no evidence.
 */
#include "arch/code.h"
#include "arch/x86_64/abi_registers.h"
#include "arch/x86_64/decode.h"
#include "base/map.h"

enum {
    FOLLOWED_INSTRUCTIONS = 4000,
    LOCATOR_INSTRUCTIONS = 12,
};

static const uint64_t all_registers = UINT64_MAX;

static uint64_t set_of(x86_reg reg)
{
    static const x86_reg parts[][5] = {
        [RAX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        [RDX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        [RCX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        [RSI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        [RDI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        [R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
        [R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    };
    if (reg >= X86_REG_XMM0 && reg <= X86_REG_XMM15)
        return UINT64_C(1) << (XMM0 + reg - X86_REG_XMM0);
    if (reg >= X86_REG_YMM0 && reg <= X86_REG_YMM15)
        return UINT64_C(1) << (XMM0 + reg - X86_REG_YMM0);
    for (size_t number = 0; number < COUNT(parts) && reg != X86_REG_INVALID; number++)
        for (size_t i = 0; i < COUNT(*parts); i++)
            if (parts[number][i] == reg)
                return UINT64_C(1) << number;
    return 0;
}

/** `stems` ends with a blank. The `v` of a VEX form is ignored. */
static bool is_one_of(const cs_insn *instruction, const char *stems)
{
    const char *name = instruction->mnemonic + (instruction->mnemonic[0] == 'v');
    for (const char *end; (end = strchr(stems, ' ')); stems = end + 1)
        if (strncmp(name, stems, end - stems) == 0)
            return true;
    return false;
}

struct effect {
    uint64_t read, written;
};

static bool is_register(const cs_x86_op *operand, x86_reg reg)
{
    return operand->type == X86_OP_REG && operand->reg == reg;
}

/* Capstone's own account of operand access is wrong too often, so this goes by position. */
static struct effect effect_of(const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *operands = x86->operands;
    struct effect effect = {0};
    if (is_one_of(instruction, "nop push ")) /* a push can be there only to align the stack */
        return effect;
    if (is_one_of(instruction, "fst fist fadd fsub fmul fdiv fchs fabs "))
        effect.read = UINT64_C(1) << ST0;
    if (instruction->mnemonic[0] == 'f')
        effect.written = UINT64_C(1) << ST0 | UINT64_C(1) << ST1;
    if (is_one_of(instruction, "cdq cwde cqo ") ||
        (x86->op_count == 1 && is_one_of(instruction, "div idiv mul imul ")))
        effect.read |= 1 << RAX;
    for (size_t i = 0; i < instruction->detail->regs_write_count; i++)
        effect.written |= set_of(instruction->detail->regs_write[i]);

    const cs_x86_op *last = &operands[x86->op_count ? x86->op_count - 1 : 0];
    bool is_constant = x86->op_count > 1 && is_one_of(instruction, "xor pxor sub sbb psub pcmp ") &&
                       last->type == X86_OP_REG && is_register(last - 1, last->reg);
    bool only_tests = is_one_of(instruction, "test ucomis comis call jmp ") ||
                      instruction->id == X86_INS_CMP || instruction->id == X86_INS_BT;
    bool updates =
        x86->op_count < 3 &&
        is_one_of(instruction, "add sub and xor inc dec neg not sh sar ro mul div min max ");
    for (size_t i = 0; i < x86->op_count; i++) {
        if (operands[i].type == X86_OP_MEM)
            effect.read |= set_of(operands[i].mem.base) | set_of(operands[i].mem.index);
        if (operands[i].type != X86_OP_REG)
            continue;
        bool is_filler = i == 1 && x86->op_count > 2 &&
                         is_one_of(instruction, "cvt sqrt round rcp rsqrt pinsr insert ");
        if (!is_constant && !is_filler && (i > 0 || only_tests || updates))
            effect.read |= set_of(operands[i].reg);
        if ((i == 0 && !only_tests) || is_one_of(instruction, "xchg xadd mulx "))
            effect.written |= set_of(operands[i].reg);
    }
    return effect;
}

struct path {
    size_t at;
    uint64_t untouched;
    int64_t rsp, rbp; /* from the first argument on the stack, or `unknown` */
};

static const int64_t unknown = INT64_MIN;

static void note_stack_reads(const cs_insn *instruction, const struct path *path,
                             struct register_fate *fate)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    bool takes_address = instruction->id == X86_INS_LEA;
    bool reads_first = is_one_of(instruction, "push cmp test fld fild ");
    for (size_t i = !reads_first; i < x86->op_count && !is_one_of(instruction, "nop "); i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type != X86_OP_MEM)
            continue;
        int64_t base = operand->mem.base == X86_REG_RSP   ? path->rsp
                       : operand->mem.base == X86_REG_RBP ? path->rbp
                                                          : unknown;
        int64_t size = takes_address ? 1 : operand->size;
        int64_t start = base == unknown ? -1 : base + operand->mem.disp;
        for (int64_t word = start / ABI_WORD;
             start >= 0 && word < ABI_FOLLOWED_WORDS && word * ABI_WORD < start + size; word++)
            fate->stack_read[word / 64] |= UINT64_C(1) << word % 64;
    }
}

static void move_stack(const cs_insn *instruction, struct path *path)
{
    const cs_x86_op *operands = instruction->detail->x86.operands;
    unsigned id = instruction->id;
    bool has_target = instruction->detail->x86.op_count && id != X86_INS_PUSH;
    int64_t change = id == X86_INS_PUSH ? -ABI_WORD : id == X86_INS_POP ? ABI_WORD : 0;
    if (has_target && (is_register(operands, X86_REG_RBP) || is_register(operands, X86_REG_EBP) ||
                       is_register(operands, X86_REG_BP) || is_register(operands, X86_REG_BPL)))
        path->rbp =
            id == X86_INS_MOV && is_register(&operands[1], X86_REG_RSP) ? path->rsp : unknown;
    if (has_target && is_register(operands, X86_REG_RSP)) {
        if ((id == X86_INS_ADD || id == X86_INS_SUB) && operands[1].type == X86_OP_IMM)
            change = id == X86_INS_ADD ? operands[1].imm : -operands[1].imm;
        else
            path->rsp = unknown;
    }
    if (id == X86_INS_LEAVE)
        path->rsp = path->rbp = unknown;
    if (path->rsp != unknown)
        path->rsp += change;
}

/** Takes one step. False where the path ends. */
static bool follow(struct bytes code, bool is_from_entry, struct path *path,
                   struct instruction *step, struct register_fate *fate)
{
    struct bytes rest = bytes_of(code.data + path->at, code.len - path->at);
    const cs_insn *decoded =
        arch_decode(rest, path->at, step) ? x86_disassemble(rest, path->at) : NULL;
    if (!decoded)
        return false;
    struct effect effect = effect_of(decoded);
    fate->read |= effect.read & path->untouched;
    path->untouched &= ~effect.written;
    note_stack_reads(decoded, path, fate);
    move_stack(decoded, path);
    path->at = step->flow == FLOW_JUMP ? step->target : path->at + step->length;
    if (step->flow == FLOW_RETURN)
        fate->returned |= path->untouched;
    if (step->flow != FLOW_CALL && step->flow != FLOW_INDIRECT_CALL)
        return step->flow == FLOW_NEXT || step->flow == FLOW_BRANCH || step->flow == FLOW_JUMP;
    path->untouched = 0;
    return is_from_entry; /* for the sake of the stack */
}

struct register_fate abi_follow_registers(struct bytes code, size_t from)
{
    struct register_fate fate = {0};
    SCOPED(map) struct map seen = {0}; /* a place, with what was untouched there */
    VEC(struct path) paths = {0};
    vec_push(&paths,
             (struct path){from, all_registers, from ? unknown : -ABI_FRAME_AT_ENTRY, unknown});
    while (paths.len) {
        struct path path = vec_pop(&paths);
        struct instruction step;
        while (path.at < code.len && seen.len < FOLLOWED_INSTRUCTIONS) {
            uint64_t key = map_hash(&path, offsetof(struct path, rsp));
            if (map_get(&seen, key) || !follow(code, !from, &path, &step, &fate))
                break;
            map_put(&seen, key, &seen);
            if (step.flow == FLOW_BRANCH)
                vec_push(&paths, (struct path){step.target, path.untouched, path.rsp, path.rbp});
        }
    }
    vec_free(&paths);
    return fate;
}

/**
 * Unoptimised code from an old rustc puts a function's address in rax, from the GOT or with a `lea`
 * that the linker made of that, and calls it. `at` is where that would start.
 */
static bool is_call_in_two_steps(struct bytes code, size_t at, file_addr pc, struct departure *out)
{
    int32_t distance;
    const size_t opening = 3, load = opening + sizeof distance, both = load + 2;
    const uint8_t *bytes = code.data + at;
    if (at + both > code.len || bytes[0] != 0x48 || (bytes[1] != 0x8b && bytes[1] != 0x8d) ||
        bytes[2] != 0x05 || bytes[load] != 0xff || bytes[load + 1] != 0xd0)
        return false;
    memcpy(&distance, bytes + opening, sizeof distance);
    *out = (struct departure){pc + at + load + distance, pc + at + both};
    return true;
}

uint64_t abi_survey_function(struct bytes code, file_addr pc, departures *out)
{
    uint64_t written = 0;
    struct instruction step;
    for (size_t at = 0; at < code.len; at += step.length) {
        struct bytes rest = bytes_of(code.data + at, code.len - at);
        if (!arch_decode(rest, pc + at, &step))
            break;
        const cs_insn *decoded = x86_disassemble(rest, pc + at);
        written |= decoded ? effect_of(decoded).written : 0;
        if (step.flow == FLOW_INDIRECT_CALL || (step.flow == FLOW_INDIRECT_JUMP && step.operand))
            written = all_registers;
        struct departure call;
        if (is_call_in_two_steps(code, at, pc, &call))
            vec_push(out, call);
        else if (step.flow == FLOW_CALL)
            vec_push(out, (struct departure){step.target, pc + at + step.length});
        else if (step.flow == FLOW_INDIRECT_CALL && step.operand)
            vec_push(out, (struct departure){step.operand, pc + at + step.length});
        else if (step.flow == FLOW_INDIRECT_JUMP && step.operand)
            vec_push(out, (struct departure){step.operand, 0});
        else if ((step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH) &&
                 step.target - pc >= code.len)
            vec_push(out, (struct departure){step.target, 0});
    }
    return written;
}

void abi_find_branches(struct bytes code, file_addr pc,
                       void (*found)(void *context, file_addr from, file_addr target, bool is_slot),
                       void *context)
{
    for (size_t at = 0; at + 2 <= code.len; at++) {
        uint8_t opcode = code.data[at];
        bool is_far = opcode == 0xe8 || opcode == 0xe9 ||
                      ((opcode & 0xf0) == 0x80 && at && code.data[at - 1] == 0x0f);
        int32_t distance;
        bool is_slot = (opcode == 0x15 || opcode == 0x25) && at && code.data[at - 1] == 0xff;
        struct departure call;
        if (opcode == 0x48 && is_call_in_two_steps(code, at, pc, &call)) {
            found(context, pc + at, call.target, true);
        } else if ((is_far || is_slot) && at + 1 + sizeof distance <= code.len) {
            memcpy(&distance, code.data + at + 1, sizeof distance);
            found(context, pc + at, pc + at + 1 + sizeof distance + distance, is_slot);
        } else if (opcode == 0xeb || (opcode & 0xf0) == 0x70) {
            found(context, pc + at, pc + at + 2 + (int8_t)code.data[at + 1], false);
        }
    }
}

/** Adds the source operand of a `mov`, `add` or `lea` into rax. False if it is anything else. */
static bool add_term(const cs_insn *instruction, struct thread_variable *sum, int *thread_pointers)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    const x86_op_mem *memory = &source->mem;
    if (instruction->id == X86_INS_MOV) {
        *sum = (struct thread_variable){0};
        *thread_pointers = 0;
    } else if (instruction->id != X86_INS_ADD && instruction->id != X86_INS_LEA) {
        return false;
    }
    bool is_memory = source->type == X86_OP_MEM && !memory->index;
    bool is_load = is_memory && instruction->id != X86_INS_LEA;
    if (source->type == X86_OP_IMM)
        sum->offset += source->imm;
    else if (is_memory && !is_load && memory->base == X86_REG_RAX)
        sum->offset += memory->disp;
    else if (is_load && memory->segment == X86_REG_FS && !memory->base && !memory->disp)
        ++*thread_pointers;
    else if (is_load && memory->base == X86_REG_RIP && !sum->slot)
        sum->slot = instruction->address + instruction->size + memory->disp;
    else
        return false;
    return true;
}

bool abi_thread_variable(struct bytes code, file_addr pc, struct thread_variable *out)
{
    int thread_pointers = 0;
    *out = (struct thread_variable){0};
    struct cursor cursor = cursor_over(code);
    for (int i = 0; i < LOCATOR_INSTRUCTIONS; i++) {
        const cs_insn *instruction = x86_disassemble(cursor.rest, pc);
        if (!instruction || instruction->id == X86_INS_CALL || instruction->id == X86_INS_JMP)
            return false;
        if (instruction->id == X86_INS_RET)
            return thread_pointers == 1;
        if (effect_of(instruction).written & 1 << RAX &&
            !add_term(instruction, out, &thread_pointers))
            return false;
        pc += cursor_bytes(&cursor, instruction->size).len;
    }
    return false;
}
