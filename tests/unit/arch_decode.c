/* Where the decoder answers by itself, it agrees with capstone. */
#include "arch/code.h"
#include "arch/x86_64/decode.h"
#include "check.h"

static void check_agreement(struct bytes code)
{
    struct instruction found;
    if (!arch_decode(code, 0x1000, &found))
        return;
    const cs_insn *wanted = x86_disassemble(code, 0x1000);
    CHECK(wanted);
    CHECK_EQ(found.length, wanted->size);
    remote_addr operand = 0;
    for (unsigned i = 0; i < wanted->detail->x86.op_count; i++) {
        const cs_x86_op *each = &wanted->detail->x86.operands[i];
        if (each->type == X86_OP_MEM && each->mem.base == X86_REG_RIP)
            operand = 0x1000 + wanted->size + each->mem.disp;
    }
    CHECK_EQ(found.operand, operand);
}

TEST(one_byte_opcodes_with_every_addressing_mode)
{
    static const uint8_t prefixes[] = {0, 0x41, 0x48, 0x4f, 0x66};
    for (unsigned i = 0; i < COUNT(prefixes) << 17; i++) {
        uint8_t opcode = i >> 9, modrm = i >> 1, sib = i % 2 ? 0x25 : 0x24;
        uint8_t code[ARCH_MAX_INSTRUCTION] = {prefixes[i >> 17], opcode, modrm, sib, 1, 2, 3, 4};
        bool is_prefix = (opcode & 0xe7) == 0x26 || (opcode >= 0x62 && opcode <= 0x67) ||
                         (opcode & 0xf0) == 0x40;
        if (!is_prefix && opcode != 0x0f && (opcode < 0x90 || opcode == 0xc7))
            check_agreement(bytes_from(bytes_of(code, sizeof code), !code[0]));
    }
}
