#include "arch/x86_64/jump_marks.h"

/* Leaves in %rax the salted frame, and in %rdx its `struct mark`. */
static void emit_find_mark(struct emitter *emitter, const struct tap *tap)
{
    _Static_assert(!offsetof(struct stub_tables, marks) && sizeof(struct mark) == 16, "as below");
    x86_emit_constant(emitter, RAX, tap->mark_salt + x86_frame_offset(tap));
    EMIT(emitter, "\x48\x01\xe0"); /* add %rsp, %rax */
    x86_emit_scatter(emitter, STUB_MARK_BITS);
    EMIT(emitter, "\xc1\xe2\x04"); /* shl $4, %edx */
    x86_emit_arena(emitter, OP_ADD, RDX, STUB_ARENA_TABLES);
}

bool x86_has_shortcut(const struct tap *tap)
{
    return tap->kind == TAP_ENTRY ? tap->sieve && arch_sieve_is_quick(tap->sections->form)
                                  : tap->mark_salt;
}

/* A mark stays after its call, so in a loop it is there already. */
void x86_emit_shortcut(struct emitter *emitter, const struct tap *tap, struct label *body)
{
    if (tap->kind == TAP_ENTRY)
        x86_emit_quick_sieve(emitter, tap, body);
    emit_find_mark(emitter, tap);
    x86_emit_memory(emitter, OP_COMPARE, RAX, RDX, 0);
    x86_emit_jump(emitter, IF_UNEQUAL, body);
    if (tap->kind == TAP_ENTRY) { /* incb: every 128th goes the long way, to be counted */
        x86_emit_memory(emitter, 0xfe | OP_NARROW, 0, RDX, offsetof(struct mark, uncounted));
        x86_emit_jump(emitter, IF_NEGATIVE, body);
    }
}

/* Goes to `label` if the mark at %rdx counts no open call, or with IF_UNEQUAL if it does. */
static void emit_test_open(struct emitter *emitter, enum x86_condition condition,
                           struct label *label)
{
    x86_emit_memory(emitter, 0x83 | OP_NARROW, 7, RDX, offsetof(struct mark, open)); /* cmp $X */
    x86_emit_number(emitter, 0, 1);
    x86_emit_jump(emitter, condition, label);
}

static void emit_count_open(struct emitter *emitter, bool ends)
{
    EMIT(emitter, "\xf0"); /* lock inc, or dec */
    x86_emit_memory(emitter, 0xff | OP_NARROW, ends, RDX, offsetof(struct mark, open));
}

/* The count rises before the mark is set and falls after it has gone, as a tap can start again. */
void x86_emit_mark_accepted(struct emitter *emitter, const struct tap *tap)
{
    struct label marked = {0};
    emit_find_mark(emitter, tap);
    EMIT(emitter, "\x48\xf7\xd0"); /* not %rax */
    if (tap->can_reenter) {
        x86_emit_memory(emitter, OP_COMPARE, RAX, RDX, 0);
        x86_emit_jump(emitter, IF_EQUAL, &marked);
        emit_count_open(emitter, false);
    }
    x86_emit_memory(emitter, OP_STORE, RAX, RDX, 0);
    x86_place_label(emitter, &marked);
}

void x86_emit_unmark(struct emitter *emitter, const struct tap *tap)
{
    struct label end = {0};
    if (!tap->can_reenter)
        return x86_emit_memory(emitter, OP_STORE, RDX, RDX, 0);
    emit_find_mark(emitter, tap);
    EMIT(emitter, "\x48\xf7\xd0"); /* not %rax */
    x86_emit_memory(emitter, OP_COMPARE, RAX, RDX, 0);
    x86_emit_jump(emitter, IF_UNEQUAL, &end);
    x86_emit_memory(emitter, OP_STORE, RDX, RDX, 0);
    emit_test_open(emitter, IF_EQUAL, &end); /* its entry went through an earlier stub */
    emit_count_open(emitter, true);
    x86_place_label(emitter, &end);
}

/* Counts this one, and those that the mark at %rdx has. Uses %rbx. */
static void emit_count_rejections(struct emitter *emitter, const struct tap *tap)
{
    int32_t slot = offsetof(struct ring_header, rejections) +
                   tap->id % RING_REJECTION_SLOTS * sizeof(struct rejections);
    x86_emit_ring(emitter, OP_STORE_NUMBER | OP_NARROW, 0, slot + offsetof(struct rejections, id));
    x86_emit_number(emitter, tap->id, 4);
    slot += offsetof(struct rejections, count);
    if (!x86_has_shortcut(tap)) {
        x86_emit_ring(emitter, 0xff | OP_NARROW, 0, slot); /* inc */
        return;
    }
    x86_emit_memory(emitter, OP_LOAD_BYTE, RBX, RDX, offsetof(struct mark, uncounted));
    EMIT(emitter, "\x80\xfb\x80\x83\xd3\x00"); /* cmp $128, %bl; adc $0, %ebx */
    x86_emit_ring(emitter, OP_ADD_TO | OP_NARROW, RBX, slot);
    x86_emit_memory(emitter, OP_STORE_NUMBER | OP_NARROW, 0, RDX, offsetof(struct mark, uncounted));
    x86_emit_number(emitter, 0, 4);
}

void x86_emit_mark_rejected(struct emitter *emitter, const struct tap *tap, struct label *unmarked)
{
    emit_find_mark(emitter, tap);
    emit_count_rejections(emitter, tap);
    if (tap->can_reenter)
        emit_test_open(emitter, IF_UNEQUAL, unmarked);
    x86_emit_memory(emitter, OP_STORE, RAX, RDX, 0);
}
