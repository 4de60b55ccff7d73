/* A plan's reads and a sieve's tests as machine code. Operands are read back from the record. */
#include "arch/x86_64/jump_emit.h"

enum {
    DWARF_RIP = 16,
    DWARF_XMM0 = 17,
    DWARF_XMM15 = 32,
};

struct reader {
    struct emitter *emitter;
    const struct tap *tap;
    const struct section *section;
    uint32_t at; /* of the section in the record; 0 to read the registers themselves */
};

uint32_t arch_stub_register_size(int64_t number)
{
    return number < 0 || number > DWARF_XMM15 ? 0 : number < DWARF_XMM0 ? 8 : 16;
}

static int32_t slot_offset(const struct reader *reader, size_t index)
{
    return (int32_t)(reader->at + reader->section->form->slots[index].at);
}

static int32_t slice_offset(const struct reader *reader, struct slice slice)
{
    return (int32_t)(reader->at + form_slice_offset(reader->section->form, slice));
}

/* `reg` is %rax or %rdx. */
static void emit_shifts(struct emitter *emitter, enum x86_register reg, uint8_t raise,
                        uint8_t lower, bool is_signed)
{
    if (raise)
        buffer_add(emitter->out, (uint8_t[]){0x48, 0xc1, 0xe0 | reg, raise}, 4);
    if (lower)
        buffer_add(emitter->out, (uint8_t[]){0x48, 0xc1, (is_signed ? 0xf8 : 0xe8) | reg, lower},
                   4);
}

/* Returns the register that holds the program's value of it, which may be `spare`. */
static enum x86_register load_register(const struct reader *reader, int64_t number,
                                       enum x86_register spare)
{
    static const enum x86_register by_dwarf[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP};
    static const int32_t saved_at[] = {[RAX] = FRAME_RAX, [RDX] = FRAME_RDX, [RBX] = FRAME_RBX};
    struct emitter *emitter = reader->emitter;
    enum x86_register reg = number < R8 ? by_dwarf[number] : (enum x86_register)number;
    if (number == DWARF_RIP) {
        x86_emit_constant(emitter, spare, reader->tap->address);
    } else if (reg == RSP) {
        /* An exit's plan expects the stack as the caller finds it. */
        int32_t popped = reader->tap->kind == TAP_LEAVING ? 8 : 0;
        x86_emit_memory(emitter, OP_LEA, spare, RSP, FRAME_SIZE + popped);
    } else if (reg == RAX || reg == RDX || reg == RBX) {
        x86_emit_memory(emitter, OP_LOAD, spare, RSP, saved_at[reg]);
    } else {
        x86_set_wide(emitter, false);
        return reg;
    }
    return spare;
}

/* `reg` is %rax or %rdx. */
static void load_slice(const struct reader *reader, enum x86_register reg, struct slice slice)
{
    struct emitter *emitter = reader->emitter;
    if (!slice.size) {
        x86_emit_constant(emitter, reg, 0);
        return;
    }
    uint8_t spare = slice.size < 8 ? 64 - 8 * slice.size : 0, below = 0;
    if (reader->at) {
        x86_emit_memory(emitter, OP_LOAD, reg, RBX, slice_offset(reader, slice));
    } else {
        int64_t number = reader->section->form->reads[slice.read].number;
        x86_emit_move(emitter, reg, load_register(reader, number, reg));
        below = 8 * slice.offset;
    }
    emit_shifts(emitter, reg, spare - below, spare, slice.is_signed);
}

static void emit_register(const struct reader *reader, int64_t number, int32_t to)
{
    if (number >= DWARF_XMM0) /* movups */
        x86_emit_memory(reader->emitter, 0x0f11 | OP_NARROW, number - DWARF_XMM0, RBX, to);
    else
        x86_emit_memory(reader->emitter, OP_STORE, load_register(reader, number, RAX), RBX, to);
}

/* Whole words: a slot for a join has a spare one. */
static void emit_copy(const struct reader *reader, struct slice from, int32_t to)
{
    for (uint32_t done = 0; done < from.size; done += 8) {
        x86_emit_memory(reader->emitter, OP_LOAD, RAX, RBX, slice_offset(reader, from) + done);
        x86_emit_memory(reader->emitter, OP_STORE, RAX, RBX, to + done);
    }
}

/* %rax with %rdx. */
static void emit_operation(struct emitter *emitter, enum operation operation)
{
    static const char *const codes[] = {
        [OPERATION_ADD] = "\x48\x01\xd0",
        [OPERATION_SUBTRACT] = "\x48\x29\xd0",
        [OPERATION_MULTIPLY] = "\x48\x0f\xaf\xc2",
        [OPERATION_AND] = "\x48\x21\xd0",
        [OPERATION_OR] = "\x48\x09\xd0",
        [OPERATION_XOR] = "\x48\x31\xd0",
        [OPERATION_SHIFT_LEFT] = "\x48\xd3\xe0",
        [OPERATION_SHIFT_RIGHT] = "\x48\xd3\xe8",
        [OPERATION_SHIFT_RIGHT_SIGNED] = "\x48\xd3\xf8",
    };
    if (operation >= OPERATION_SHIFT_LEFT) {
        /* The processor takes the count modulo 64, so a greater one is done as 63 and then 1. */
        x86_set_wide(emitter, true);
        EMIT(emitter, "\x89\xd1\x48\x83\xfa\x3f\x76\x07"); /* mov %edx, %ecx; cmp $63, %rdx; jbe */
        EMIT(emitter, "\xb1\x3f");                         /* mov $63, %cl */
        buffer_add_text(emitter->out, codes[operation]);
        EMIT(emitter, "\xb1\x01"); /* mov $1, %cl */
    }
    buffer_add_text(emitter->out, codes[operation]);
}

/* Leaves in %r9 how many bytes to fetch. */
static void emit_length(const struct reader *reader, const struct read *read)
{
    struct emitter *emitter = reader->emitter;
    x86_emit_constant(emitter, R9, read->size);
    if (read->kind != READ_COUNTED)
        return;
    load_slice(reader, RAX, read->b);
    if (read->b.is_signed) /* cqo; not %rdx; and %rdx, %rax */
        EMIT(emitter, "\x48\x99\x48\xf7\xd2\x48\x21\xd0");
    x86_emit_constant(emitter, RDX, read->stride);
    EMIT(emitter, "\x48\xf7\xe2\x70\x07");         /* mul %rdx; jo */
    EMIT(emitter, "\x4c\x39\xc8\x4c\x0f\x42\xc8"); /* cmp %r9, %rax; cmovb %rax, %r9 */
}

static void emit_fetch(const struct reader *reader, size_t index)
{
    struct emitter *emitter = reader->emitter;
    const struct read *read = &reader->section->form->reads[index];
    bool is_loose = reader->section->form->slots[index].is_loose;
    int32_t slot = slot_offset(reader, index);
    x86_set_wide(emitter, true);
    emit_length(reader, read);
    load_slice(reader, RAX, read->a);
    x86_emit_constant(emitter, R8, read->number);
    /* add %rax, %r8; test %rax, %rax; cmovz %rax, %r8 */
    EMIT(emitter, "\x49\x01\xc0\x48\x85\xc0\x4c\x0f\x44\xc0");
    if (is_loose) {
        x86_emit_memory(emitter, OP_LOAD | OP_NARROW, RDI, RSP, FRAME_LENGTH);
        x86_emit_memory(emitter, OP_STORE | OP_NARROW, RDI, RBX,
                        slot + offsetof(struct fetched, at));
        EMIT(emitter, "\x48\x01\xdf"); /* add %rbx, %rdi */
    } else {
        x86_emit_memory(emitter, OP_LEA, RDI, RBX, slot + sizeof(struct fetched));
    }
    EMIT(emitter, "\xba"); /* mov $X, %edx */
    x86_emit_number(emitter, read->kind == READ_STRING, 4);
    x86_emit_call(emitter, x86_fetch);
    x86_emit_memory(emitter, OP_STORE | OP_NARROW, RAX, RBX, slot);
    if (is_loose) /* add $7, %eax; and $-8, %eax; add %eax, X(%rsp) */
        buffer_add(emitter->out,
                   (uint8_t[]){0x83, 0xc0, 7, 0x83, 0xe0, 0xf8, 0x01, 0x44, 0x24, FRAME_LENGTH},
                   10);
}

static void emit_read(const struct reader *reader, size_t index)
{
    struct emitter *emitter = reader->emitter;
    const struct read *read = &reader->section->form->reads[index];
    int32_t slot = slot_offset(reader, index);
    switch (read->kind) {
    case READ_CONSTANT:
        x86_emit_constant(emitter, RAX, read->number);
        break;
    case READ_REGISTER:
        emit_register(reader, read->number, slot);
        return;
    case READ_THREAD_POINTER:
        EMIT(emitter, "\xf3\x48\x0f\xae\xc0"); /* rdfsbase %rax */
        break;
    case READ_MODULE_ADDRESS:
    case READ_LINKED_ADDRESS:
        x86_emit_constant(emitter, RAX, reader->section->addresses[index]);
        break;
    case READ_SAVED: /* the tap has put it there */
        return;
    case READ_JOIN:
        emit_copy(reader, read->a, slot);
        emit_copy(reader, read->b, slot + read->a.size);
        return;
    case READ_COMPUTE:
        load_slice(reader, RAX, read->a);
        load_slice(reader, RDX, read->b);
        emit_operation(emitter, read->operation);
        break;
    default:
        emit_fetch(reader, index);
        return;
    }
    x86_emit_memory(emitter, OP_STORE, RAX, RBX, slot);
}

void x86_emit_reads(struct emitter *emitter, const struct tap *tap, const struct section *section,
                    uint32_t at, bool early)
{
    struct reader reader = {emitter, tap, section, at};
    for (size_t i = 0; i < section->form->count; i++)
        if (section->form->slots[i].is_logged && section->form->slots[i].is_early == early)
            emit_read(&reader, i);
    x86_set_wide(emitter, false);
}

/* `reg` is %rax or %rdx. */
static void load_term(const struct reader *reader, enum x86_register reg,
                      const struct sieve_term *term)
{
    struct emitter *emitter = reader->emitter;
    if (!term->slice.size) {
        x86_emit_constant(emitter, reg, term->mask);
        return;
    }
    if (term->mask != UINT64_MAX) {
        x86_emit_constant(emitter, reg, term->mask);
        x86_emit_memory(emitter, OP_STORE, reg, RSP, FRAME_SCRATCH);
    }
    load_slice(reader, reg, term->slice);
    emit_shifts(emitter, reg, term->raise, term->lower, term->is_signed);
    if (term->mask != UINT64_MAX) /* and */
        x86_emit_memory(emitter, 0x23, reg, RSP, FRAME_SCRATCH);
}

static void emit_text_test(const struct reader *reader, const struct sieve_test *test,
                           struct label *differs)
{
    for (size_t i = 0; i <= test->text.len; i++) { /* cmpb */
        x86_emit_memory(reader->emitter, 0x80 | OP_NARROW, 7, RBX,
                        slice_offset(reader, test->left.slice) + (int32_t)i);
        buffer_add_byte(reader->emitter->out, i < test->text.len ? test->text.data[i] : 0);
        x86_emit_jump(reader->emitter, IF_UNEQUAL, differs);
    }
}

/* Jumps if the test comes out as `outcome`, and else goes on. */
static void emit_test(const struct reader *reader, size_t index, bool outcome, struct label *to)
{
    struct emitter *emitter = reader->emitter;
    const struct sieve_test *test = &reader->tap->sieve->items[index];
    struct label on = {0};
    if (test->kind == SIEVE_PASS) {
        if (outcome)
            x86_emit_jump(emitter, ALWAYS, to);
    } else if (test->kind == SIEVE_EITHER || test->kind == SIEVE_BOTH) {
        bool settles = test->kind == SIEVE_EITHER;
        emit_test(reader, test->first, settles, settles == outcome ? to : &on);
        emit_test(reader, test->second, outcome, to);
    } else if (test->kind == SIEVE_TEXT) {
        bool if_same = outcome != test->is_negated;
        emit_text_test(reader, test, if_same ? &on : to);
        if (if_same)
            x86_emit_jump(emitter, ALWAYS, to);
    } else {
        load_term(reader, RAX, &test->left);
        load_term(reader, RDX, &test->right);
        EMIT(emitter, "\x48\x39\xd0"); /* cmp %rdx, %rax */
        enum x86_condition holds = test->kind == SIEVE_EQUAL  ? IF_EQUAL
                                   : test->kind == SIEVE_LESS ? IF_BELOW
                                                              : IF_LESS;
        x86_emit_jump(emitter, holds ^ (outcome == test->is_negated), to);
    }
    x86_place_label(emitter, &on);
}

bool arch_sieve_is_quick(const struct form *form)
{
    for (size_t i = 0; i < form->count; i++)
        if (form->slots[i].is_early &&
            (form->reads[i].kind != READ_REGISTER || form->reads[i].number >= DWARF_XMM0))
            return false;
    return true;
}

void x86_emit_quick_sieve(struct emitter *emitter, const struct tap *tap, struct label *passed)
{
    emit_test(&(struct reader){emitter, tap, tap->sections, 0}, tap->sieve->len - 1, true, passed);
}

void x86_emit_sieve(struct emitter *emitter, const struct tap *tap, struct label *rejected)
{
    struct reader reader = {emitter, tap, tap->sections, tap_header_size(TAP_ENTRY)};
    const struct form *form = tap->sections->form;
    bool can_fail = false;
    for (size_t i = 0; i < form->count; i++)
        can_fail |= form->slots[i].is_early && read_touches_memory(&form->reads[i]);

    struct label passed = {0};
    if (can_fail) /* movb $0, X(%rsp) */
        buffer_add(emitter->out, (uint8_t[]){0xc6, 0x44, 0x24, FRAME_FAILED, 0}, 5);
    x86_emit_reads(emitter, tap, tap->sections, reader.at, true);
    if (can_fail) { /* cmpb $0, X(%rsp) */
        buffer_add(emitter->out, (uint8_t[]){0x80, 0x7c, 0x24, FRAME_FAILED, 0}, 5);
        x86_emit_jump(emitter, IF_UNEQUAL, &passed);
    }
    emit_test(&reader, tap->sieve->len - 1, false, rejected);
    x86_place_label(emitter, &passed);
}
