#include "arch/x86_64/decode.h"

#include "arch/code.h"

const cs_insn *x86_disassemble(struct bytes code, remote_addr pc)
{
    /* Only the engine's thread decodes. */
    static csh handle;
    static cs_insn *decoded;
    if (!decoded) {
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
            return NULL;
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoded = cs_malloc(handle);
    }
    return code.len && cs_disasm_iter(handle, &code.data, &code.len, &pc, decoded) ? decoded : NULL;
}

static size_t prefix_length(struct bytes code)
{
    static const char legacy[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    size_t at = 0;
    while (at < code.len &&
           (memchr(legacy, code.data[at], sizeof legacy - 1) || (code.data[at] & 0xf0) == 0x40))
        at++;
    return at;
}

static bool is_rip_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 0x05;
}

/* Sets the length from a ModRM byte at `at`, what it implies, and an immediate after that. */
static bool measure_operands(struct bytes code, size_t at, size_t immediate,
                             struct instruction *out)
{
    if (at >= code.len)
        return false;
    uint8_t modrm = code.data[at++];
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    if (mode != 3 && base == 4 && at < code.len)
        base = code.data[at++] & 7;
    if (is_rip_relative(modrm))
        out->operand_at = at;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    out->length = at + immediate;
    return out->length <= code.len;
}

/*
 * VEX and EVEX instructions never branch and their length follows from a few bytes. Capstone 4
 * does not know many of them, among them those of glibc's AVX-512 string functions.
 */
static bool decode_vector(struct bytes code, struct instruction *out)
{
    const uint8_t *escape = code.data + out->opcode_at;
    size_t opcode_at = out->opcode_at + (*escape == 0xc5 ? 2 : *escape == 0xc4 ? 3 : 4);
    if (opcode_at >= code.len)
        return false;
    unsigned map = *escape == 0xc5 ? 1 : escape[1] & (*escape == 0xc4 ? 0x1f : 0x07);
    if (map == 0 || map == 4 || map > 6)
        return false;
    uint8_t opcode = code.data[opcode_at];
    if (map == 1 && opcode == 0x77) { /* vzeroupper and vzeroall have no operand */
        out->length = opcode_at + 1;
        return true;
    }
    bool immediate =
        map == 3 ||
        (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || (opcode >= 0xc2 && opcode <= 0xc6)));
    return measure_operands(code, opcode_at + 1, immediate, out);
}

/* Two-byte opcodes whose newer members (rdpkru, rdssp, incssp, ud1) capstone 4 gets wrong. */
static bool is_plain_group(struct bytes opcode)
{
    return opcode.len > 2 && opcode.data[0] == 0x0f &&
           (opcode.data[1] == 0x01 || opcode.data[1] == 0x1e || opcode.data[1] == 0xae ||
            opcode.data[1] == 0xb9);
}

/*
 * Moves, arithmetic, pushes and pops with at most a REX prefix. They are most of any program, and
 * capstone takes a microsecond for each. False leaves the instruction to it.
 */
static bool decode_common(struct bytes code, struct instruction *out)
{
    size_t at = out->opcode_at;
    uint8_t opcode = code.data[at];
    if (at > 1 || (at && (code.data[0] & 0xf0) != 0x40) || at + 1 >= code.len)
        return false;
    uint8_t modrm = code.data[at + 1];
    if ((opcode & 0xf0) == 0x50) {
        out->length = at + 1;
        return true;
    }
    if ((opcode & 0xc4) == 0 || (opcode >= 0x84 && opcode <= 0x8b) ||
        (opcode == 0x8d && modrm < 0xc0))
        return measure_operands(code, at + 1, 0, out);
    if (opcode == 0x80 || opcode == 0x83)
        return measure_operands(code, at + 1, 1, out);
    if (opcode == 0x81 || (opcode == 0xc7 && !(modrm & 0x38)))
        return measure_operands(code, at + 1, 4, out);
    return false;
}

static enum flow flow_of(const cs_insn *decoded, struct bytes opcode)
{
    bool direct = decoded->detail->x86.operands[0].type == X86_OP_IMM;
    uint8_t first = opcode.data[0];
    switch (decoded->id) {
    case X86_INS_JMP:
        return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case X86_INS_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_SYSCALL:
        return FLOW_SYSCALL;
    case X86_INS_XBEGIN:
        return FLOW_BRANCH;
    case X86_INS_INT3:
    case X86_INS_UD2:
    case X86_INS_HLT:
        return FLOW_HALT;
    default:
        if ((first & 0xf0) == 0x70 || (first & 0xfc) == 0xe0 ||
            (first == 0x0f && (opcode.data[1] & 0xf0) == 0x80))
            return FLOW_BRANCH;
        return FLOW_NEXT;
    }
}

static bool decode_general(struct bytes code, struct bytes opcode, remote_addr pc,
                           struct instruction *out)
{
    const cs_insn *decoded = x86_disassemble(code, pc);
    if (!decoded || decoded->id == X86_INS_LCALL || decoded->id == X86_INS_LJMP)
        return false;
    const cs_x86 *detail = &decoded->detail->x86;
    out->length = decoded->size;
    out->flow = flow_of(decoded, opcode);
    if (out->flow == FLOW_BRANCH || out->flow == FLOW_JUMP || out->flow == FLOW_CALL)
        out->target = detail->operands[0].imm;
    if (out->flow == FLOW_RETURN && detail->op_count)
        out->popped = (uint16_t)detail->operands[0].imm;
    for (unsigned i = 0; i < detail->op_count; i++) {
        if (detail->operands[i].type != X86_OP_MEM)
            continue;
        if (detail->operands[i].mem.base == X86_REG_EIP)
            return false;
        if (detail->operands[i].mem.base != X86_REG_RIP)
            continue;
        /* Capstone's own offsets are not reliable, so find the ModRM byte from the opcode. */
        size_t escapes = opcode.data[0] != 0x0f ? 0 : (opcode.data[1] & 0xfd) == 0x38 ? 2 : 1;
        size_t modrm_at = out->opcode_at + escapes + 1;
        if (modrm_at + 5 > out->length || !is_rip_relative(code.data[modrm_at]))
            return false;
        out->operand_at = modrm_at + 1;
    }
    return true;
}

bool arch_decode(struct bytes code, remote_addr pc, struct instruction *out)
{
    if (code.len > ARCH_MAX_INSTRUCTION)
        code.len = ARCH_MAX_INSTRUCTION;
    *out = (struct instruction){.opcode_at = prefix_length(code)};
    if (out->opcode_at == code.len)
        return false;
    struct bytes opcode = bytes_of(code.data + out->opcode_at, code.len - out->opcode_at);
    bool decoded;
    if (opcode.data[0] == 0xc4 || opcode.data[0] == 0xc5 || opcode.data[0] == 0x62)
        decoded = decode_vector(code, out);
    else if (is_plain_group(opcode))
        decoded = measure_operands(code, out->opcode_at + 2, 0, out);
    else
        decoded = decode_common(code, out) || decode_general(code, opcode, pc, out);
    if (decoded && out->operand_at) {
        int32_t displacement;
        memcpy(&displacement, code.data + out->operand_at, sizeof displacement);
        out->operand = pc + out->length + displacement;
    }
    return decoded;
}

bool arch_ends_in_call(struct bytes code)
{
    /* Prefixes do not matter here: what follows them is a call by itself. */
    if (code.len >= 5 && code.data[code.len - 5] == 0xe8)
        return true;
    for (size_t length = 2; length <= 7 && length <= code.len; length++) {
        struct bytes call = bytes_of(code.data + code.len - length, length);
        struct instruction measured = {0};
        if (call.data[0] == 0xff && (call.data[1] & 0x38) == 0x10 &&
            measure_operands(call, 1, 0, &measured) && measured.length == length)
            return true;
    }
    return false;
}

static bool register_value(const struct regs *regs, unsigned name, uint64_t *out)
{
    const struct user_regs_struct *gp = &regs->gp;
    const uint64_t table[][2] = {
        {X86_REG_INVALID, 0},   {X86_REG_RAX, gp->rax}, {X86_REG_RBX, gp->rbx},
        {X86_REG_RCX, gp->rcx}, {X86_REG_RDX, gp->rdx}, {X86_REG_RSI, gp->rsi},
        {X86_REG_RDI, gp->rdi}, {X86_REG_RBP, gp->rbp}, {X86_REG_RSP, gp->rsp},
        {X86_REG_R8, gp->r8},   {X86_REG_R9, gp->r9},   {X86_REG_R10, gp->r10},
        {X86_REG_R11, gp->r11}, {X86_REG_R12, gp->r12}, {X86_REG_R13, gp->r13},
        {X86_REG_R14, gp->r14}, {X86_REG_R15, gp->r15}, {X86_REG_FS, gp->fs_base},
        {X86_REG_DS, 0}, /* what `notrack` looks like */
    };
    for (size_t i = 0; i < COUNT(table); i++) {
        if (table[i][0] == name) {
            *out = table[i][1];
            return true;
        }
    }
    return false;
}

bool arch_jump_operand(struct bytes code, remote_addr pc, const struct regs *regs,
                       struct jump_operand *out)
{
    const cs_insn *decoded = x86_disassemble(code, pc);
    if (!decoded)
        return false;
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    out->in_memory = operand->type == X86_OP_MEM;
    if (!out->in_memory)
        return register_value(regs, operand->reg, &out->address);
    uint64_t base = pc + decoded->size;
    uint64_t index;
    uint64_t segment;
    if ((operand->mem.base != X86_REG_RIP && !register_value(regs, operand->mem.base, &base)) ||
        !register_value(regs, operand->mem.index, &index) ||
        !register_value(regs, operand->mem.segment, &segment))
        return false;
    out->address = segment + base + index * operand->mem.scale + operand->mem.disp;
    return true;
}

bool arch_pushes_step_flag(struct bytes code, const struct instruction *instruction, uint16_t *bit)
{
    *bit = 0x100;
    return code.data[instruction->opcode_at] == 0x9c;
}
