/* A small assembler for stubs, shared by the files that make their parts. */
#pragma once

#include "arch/x86_64/jump_frame.h"

enum x86_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
};

/* Opcodes that take a register and an operand. Those over 0xff are two bytes. */
enum {
    OP_ADD_TO = 0x01,
    OP_ADD = 0x03,
    OP_COMPARE = 0x3b,
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_STORE_NUMBER = 0xc7,
    OP_LOAD_BYTE = 0x0fb6,
    OP_NARROW = 1 << 16, /* added to one of those: work on 32 bits */
};

enum x86_condition {
    IF_BELOW = 0x2,
    IF_EQUAL = 0x4,
    IF_UNEQUAL = 0x5,
    IF_ABOVE = 0x7,
    IF_NEGATIVE = 0x8,
    IF_LESS = 0xc,
    ALWAYS = 0x10,
};

/** A place in the code that jumps can aim at before it is known. Zeroed is unplaced. */
struct label {
    size_t at;
    size_t waiting; /* the end of the last jump to it, which holds that of the one before */
};

struct emitter {
    const struct stub_request *request;
    struct buffer *out;
    VEC(struct station) stations;
    struct station here;
    bool out_of_reach;
};

#define EMIT(emitter, literal) buffer_add((emitter)->out, literal, sizeof(literal) - 1)

void x86_emit_number(struct emitter *emitter, uint64_t number, size_t size);

/** `opcode` on a register and `offset(base)`. */
void x86_emit_memory(struct emitter *emitter, unsigned opcode, unsigned reg, enum x86_register base,
                     int32_t offset);

/** `opcode` on a register and a field of the thread's ring. */
void x86_emit_ring(struct emitter *emitter, unsigned opcode, unsigned reg, int32_t field);

/** `opcode` on a register and a field of the arena's header. */
void x86_emit_arena(struct emitter *emitter, unsigned opcode, unsigned reg, size_t field);

void x86_emit_move(struct emitter *emitter, enum x86_register to, enum x86_register from);

/** Sets a register, in ten bytes whatever the number. */
void x86_emit_constant(struct emitter *emitter, enum x86_register reg, uint64_t number);

void x86_emit_jump(struct emitter *emitter, enum x86_condition condition, struct label *to);
void x86_place_label(struct emitter *emitter, struct label *label);
void x86_emit_call(struct emitter *emitter, const uint8_t *routine);

/** From here on the frame is in this state; the rest comes from `emitter->here`. */
void x86_station(struct emitter *emitter, enum frame_state state);

/** Makes all of rcx, rsi, rdi and r8 to r11 free to use, or the program's again. */
void x86_set_wide(struct emitter *emitter, bool is_wide);

/** The rare paths of a tap, which go after the stub's last instruction. */
struct tap_labels {
    struct label body, again, done, stop, room, rejected;
    struct station station;
};

/** Where the return address is, from the stack pointer. */
static inline int32_t x86_frame_offset(const struct tap *tap)
{
    return FRAME_SIZE - (tap->kind == TAP_RETURNED ? 8 : 0);
}

/** Leaves in %rdx the hash of %rax. */
void x86_emit_scatter(struct emitter *emitter, unsigned bits);

void x86_emit_tap(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels);
void x86_emit_tap_detours(struct emitter *emitter, const struct tap *tap,
                          struct tap_labels *labels);

/** Logs the early reads of the section at `at` in the record, or the others. %rbx is the record. */
void x86_emit_reads(struct emitter *emitter, const struct tap *tap, const struct section *section,
                    uint32_t at, bool early);

/** For a sieve that is quick: goes on if the entry fails, and else to `passed`. Needs no record. */
void x86_emit_quick_sieve(struct emitter *emitter, const struct tap *tap, struct label *passed);

/** Goes on if the entry passes, and else to `rejected`. */
void x86_emit_sieve(struct emitter *emitter, const struct tap *tap, struct label *rejected);
