/* Searches for code that has no symbol to find it by. */
#include "arch/code.h"
#include "arch/x86_64/decode.h"

#include <emmintrin.h>

#define PATTERN(text) bytes_of(text, sizeof(text) - 1)

/* How far a compiler is seen to carry a system call's number before it makes the call. */
enum {
    SYSCALL_WINDOW = 256,
    ARGUMENT_WINDOW = 64
};

static __m128i bytes_equal(const uint8_t *from, uint8_t byte)
{
    return _mm_cmpeq_epi8(_mm_loadu_si128((const void *)from), _mm_set1_epi8((char)byte));
}

/*
 * Moves `*offset` to the next occurrence at or after it. Every attach makes a dozen passes over the
 * C library, and for patterns this short memmem is several times as slow.
 */
static bool find(struct bytes code, struct bytes pattern, size_t *offset)
{
    const size_t last = pattern.len - 1, width = sizeof(__m128i);
    for (size_t at = *offset; at + last < code.len; at++) {
        for (; at + last + width <= code.len; at += width) {
            unsigned likely =
                _mm_movemask_epi8(bytes_equal(code.data + at, pattern.data[0]) &
                                  bytes_equal(code.data + at + last, pattern.data[last]));
            if (likely) {
                at += __builtin_ctz(likely);
                break;
            }
        }
        if (bytes_start_with(bytes_from(code, at), pattern)) {
            *offset = at;
            return true;
        }
    }
    return false;
}

/*
 * The register that a plain move or clearing writes, as a bit, and whether it then holds `number`.
 */
static unsigned moved_to(const uint8_t *bytes, const struct instruction *what, unsigned holders,
                         long number, bool *holds)
{
    uint8_t rex = what->opcode_at && (bytes[0] & 0xf0) == 0x40 ? bytes[0] : 0;
    const uint8_t *opcode = bytes + what->opcode_at;
    size_t length = what->length - what->opcode_at;
    *holds = false;
    if ((opcode[0] & 0xf8) == 0xb8 && length == 5) {
        *holds = memcmp(opcode + 1, &number, 4) == 0;
        return 1U << ((opcode[0] & 7) | (rex & 1) << 3);
    }
    if (length != 2 || opcode[1] < 0xc0 || (opcode[0] != 0x89 && opcode[0] != 0x31))
        return 0;
    *holds = opcode[0] == 0x89 && holders >> ((opcode[1] >> 3 & 7) | (rex & 4) << 1) & 1;
    return 1U << ((opcode[1] & 7) | (rex & 1) << 3);
}

/* Follows the number from the move at the start of `code` into each system call that uses it. */
static void follow_number(struct bytes code, remote_addr pc, long number, code_matches *out)
{
    const unsigned rax = 1;
    const unsigned callee_saved = 0xf028;
    unsigned holders = 0;
    struct instruction what;
    for (size_t at = 0; at < SYSCALL_WINDOW && (holders || at == 0); at += what.length) {
        if (!arch_decode(bytes_from(code, at), pc + at, &what) || what.flow == FLOW_RETURN)
            return;
        bool holds;
        unsigned written = moved_to(code.data + at, &what, holders, number, &holds);
        holders = holds ? holders | written : holders & ~written;
        if (what.flow == FLOW_SYSCALL && holders & rax)
            vec_push(out, (struct code_match){pc + at, pc + at, number});
        if (what.flow == FLOW_SYSCALL)
            holders &= ~rax;
        if (what.flow == FLOW_CALL || what.flow == FLOW_INDIRECT_CALL)
            holders &= callee_saved;
    }
}

static bool is_one_of(long number, const long *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

void arch_find_syscalls(struct bytes code, remote_addr pc, const long *numbers, size_t count,
                        code_matches *out)
{
    size_t searched = 0;
    for (size_t call = 0; find(code, PATTERN("\x0f\x05"), &call); searched = call++) {
        size_t at = call > searched + SYSCALL_WINDOW ? call - SYSCALL_WINDOW : searched;
        for (; at + 5 <= call; at++) {
            uint32_t number;
            memcpy(&number, code.data + at + 1, sizeof number);
            if ((code.data[at] & 0xf8) != 0xb8 || !is_one_of(number, numbers, count))
                continue;
            follow_number(bytes_from(code, at), pc + at, number, out);
            if (at && code.data[at - 1] == 0x41) /* a prefix, or the end of another instruction */
                follow_number(bytes_from(code, at - 1), pc + at - 1, number, out);
        }
    }
}

void arch_find_sigreturns(struct bytes code, remote_addr pc, code_matches *out)
{
    /* Unwinders know it by these bytes, so every runtime has the same: mov $15, %rax; syscall. */
    struct bytes restorer = PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    for (size_t at = 0; find(code, restorer, &at); at++)
        vec_push(out, (struct code_match){0, pc + at + restorer.len - 2, 0});
}

long arch_first_argument(struct bytes code)
{
    for (size_t back = 1; back <= code.len && back <= ARGUMENT_WINDOW; back++) {
        struct bytes rest = bytes_from(code, code.len - back);
        if (bytes_start_with(rest, PATTERN("\x31\xff"))) /* xor %edi, %edi */
            return 0;
        if (rest.data[0] == 0xbf && back >= 5 &&
            bytes_start_with(bytes_from(rest, 2), PATTERN("\0\0\0")))
            return rest.data[1];
    }
    return -1;
}

void arch_find_first_arguments(struct bytes code, remote_addr pc, long number, code_matches *out)
{
    uint8_t move[5] = {0xbf}; /* mov $number, %edi */
    memcpy(move + 1, &number, 4);
    for (size_t at = 0; find(code, bytes_of(move, sizeof move), &at); at++)
        vec_push(out, (struct code_match){pc + at, pc + at, number});
}

remote_addr arch_syscall_failure_path(struct bytes code, remote_addr pc)
{
    struct bytes test = PATTERN("\x0f\x05\x48\x3d\x00\xf0\xff\xff"); /* syscall; cmp $-4096, %rax */
    struct instruction branch;
    if (!bytes_start_with(code, test))
        return 0;
    code = bytes_from(code, test.len);
    bool is_above =
        bytes_start_with(code, PATTERN("\x77")) || bytes_start_with(code, PATTERN("\x0f\x87"));
    return is_above && arch_decode(code, pc + test.len, &branch) ? branch.target : 0;
}

void arch_find_landings(struct bytes code, remote_addr pc, code_matches *out)
{
    /* Each sets the stack pointer with its first `length` bytes. */
    const struct {
        struct bytes pattern;
        size_t length;
    } idioms[] = {
        {PATTERN("\x48\x89\xcc\x59\xff\xe1"), 3},         /* libgcc's unwinder */
        {PATTERN("\x48\x8b\x6d\x00\x48\x89\xcc\xc3"), 7}, /* the same, built without CET */
        {PATTERN("\x4c\x89\xc4\x4c\x89\xcd"), 3},         /* glibc's longjmp */
        {PATTERN("\x48\x8b\x67\x30\xff\x67\x38"), 4},     /* musl's longjmp */
        {PATTERN("\x48\x8b\x67\x38\x5f\x59\xff\xe1"), 4}, /* LLVM's unwinder */
        {PATTERN("\x48\x8b\x67\x38\x5f\xc3"), 4},         /* the same, before version 13 */
    };
    for (size_t i = 0; i < COUNT(idioms); i++)
        for (size_t at = 0; find(code, idioms[i].pattern, &at); at++)
            vec_push(out, (struct code_match){pc + at, pc + at + idioms[i].length, 0});
}

void arch_find_slot_uses(struct bytes code, remote_addr pc, struct span slots, code_matches *out)
{
    for (size_t at = 1; at + 6 <= code.len; at++) {
        const uint8_t *opcode = code.data + at;
        if ((opcode[1] & 0xc7) != 0x05)
            continue;
        bool branches = opcode[0] == 0xff && (opcode[1] == 0x15 || opcode[1] == 0x25);
        bool loads = opcode[0] == 0x8b && (opcode[-1] & 0xfb) == 0x48;
        int32_t displacement;
        memcpy(&displacement, opcode + 2, sizeof displacement);
        remote_addr slot = pc + at + 6 + displacement;
        if (!(branches || loads) || !span_holds(slots, slot))
            continue;
        /* A load needs its REX prefix. A breakpoint works after a branch's `bnd` or `notrack`. */
        vec_push(out, (struct code_match){pc + at - loads, pc + at - loads, slot});
    }
}

size_t arch_go_prologue(struct bytes code)
{
    /* It ends by comparing with the second field of the goroutine, and branching if below. */
    bool compared = false;
    size_t at = 0;
    for (int count = 0; count < 8; count++) {
        const cs_insn *decoded = x86_disassemble(bytes_from(code, at), at);
        if (!decoded || decoded->id == X86_INS_CALL || decoded->id == X86_INS_RET)
            return 0;
        at += decoded->size;
        if (compared)
            return decoded->id == X86_INS_JBE ? at : 0;
        const cs_x86_op *operands = decoded->detail->x86.operands;
        if (operands[0].type != X86_OP_REG)
            continue;
        if (decoded->id != X86_INS_CMP && operands[0].reg == X86_REG_RSP)
            return 0;
        compared = decoded->id == X86_INS_CMP && operands[1].type == X86_OP_MEM &&
                   operands[1].mem.disp == 16 &&
                   (operands[0].reg == X86_REG_RSP || operands[0].reg == X86_REG_R12);
    }
    return 0;
}
