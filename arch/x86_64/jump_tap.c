/* One tap: saving, deciding, stamping, committing. %rax and %rdx are free; %rbx is the record. */
#include "arch/x86_64/jump_marks.h"

#include <linux/futex.h>

#define HASH_FACTOR 0x9e3779b1U

size_t arch_caller_index(uint64_t salted)
{
    return (uint32_t)salted * HASH_FACTOR >> (32 - STUB_CALLER_BITS);
}

/* The size of the record, less its loose bytes. */
static uint32_t fixed_size(const struct tap *tap)
{
    uint32_t size = tap_header_size(tap->kind);
    for (size_t i = 0; i < tap->section_count; i++)
        size += tap->sections[i].form->size;
    return size;
}

static bool has_loose_bytes(const struct tap *tap)
{
    for (size_t i = 0; i < tap->section_count; i++)
        if (tap->sections[i].form->most_size > tap->sections[i].form->size)
            return true;
    return false;
}

static void set_length(struct emitter *emitter, const struct tap *tap)
{
    x86_emit_memory(emitter, OP_STORE_NUMBER | OP_NARROW, 0, RSP, FRAME_LENGTH);
    x86_emit_number(emitter, fixed_size(tap), 4);
}

static void emit_save(struct emitter *emitter)
{
    x86_station(emitter, STATE_CLEAN);
    x86_emit_memory(emitter, OP_LEA, RSP, RSP, -FRAME_SIZE);
    x86_station(emitter, STATE_OPENED);
    x86_emit_memory(emitter, OP_STORE, RAX, RSP, FRAME_RAX);
    x86_emit_memory(emitter, OP_STORE, RDX, RSP, FRAME_RDX);
    x86_emit_memory(emitter, OP_STORE, RBX, RSP, FRAME_RBX);
    x86_station(emitter, STATE_SAVED);
    EMIT(emitter, "\x9f\x0f\x90\xc0"); /* lahf; seto %al */
    x86_emit_memory(emitter, OP_STORE | OP_NARROW, RAX, RSP, FRAME_FLAGS);
    x86_station(emitter, STATE_NARROW);
}

static void emit_restore(struct emitter *emitter)
{
    x86_emit_memory(emitter, OP_LOAD | OP_NARROW, RAX, RSP, FRAME_FLAGS);
    EMIT(emitter, "\x04\x7f\x9e"); /* add $127, %al; sahf */
    x86_emit_memory(emitter, OP_LOAD, RAX, RSP, FRAME_RAX);
    x86_emit_memory(emitter, OP_LOAD, RDX, RSP, FRAME_RDX);
    x86_emit_memory(emitter, OP_LOAD, RBX, RSP, FRAME_RBX);
    x86_emit_memory(emitter, OP_LEA, RSP, RSP, FRAME_SIZE);
}

/* From here on the tap has had its effect. */
static void pass(struct emitter *emitter, const struct tap *tap)
{
    emitter->here.passed = tap->kind + 1;
    x86_station(emitter, STATE_NARROW);
}

void x86_emit_scatter(struct emitter *emitter, unsigned bits)
{
    EMIT(emitter, "\x69\xd0"); /* imul $X, %eax, %edx */
    x86_emit_number(emitter, HASH_FACTOR, 4);
    EMIT(emitter, "\xc1\xea"); /* shr $X, %edx */
    x86_emit_number(emitter, 32 - bits, 1);
}

/* Leaves in %rax a word from the stack (or its address) with the salt, and in %rdx its hash. */
static void emit_hash(struct emitter *emitter, const struct tap *tap, unsigned opcode,
                      uint64_t salt, unsigned bits)
{
    x86_emit_memory(emitter, opcode, RDX, RSP, x86_frame_offset(tap));
    x86_emit_constant(emitter, RAX, salt);
    EMIT(emitter, "\x48\x31\xd0"); /* xor %rdx, %rax */
    x86_emit_scatter(emitter, bits);
}

/* Leaves in %rax the salted return address, and in %rdx where to look for it among the callers. */
static void emit_find_caller(struct emitter *emitter, const struct tap *tap)
{
    emit_hash(emitter, tap, OP_LOAD, tap->caller_salt, STUB_CALLER_BITS);
    EMIT(emitter, "\xc1\xe2\x03"); /* shl $3, %edx */
    x86_emit_arena(emitter, OP_ADD, RDX, STUB_ARENA_TABLES);
}

static void emit_exit_checks(struct emitter *emitter, const struct tap *tap,
                             struct tap_labels *labels)
{
    if (tap->kind == TAP_RETURNED) {
        /* A branch can come here too; a return leaves its address just under the stack. */
        x86_emit_constant(emitter, RAX, tap->address);
        x86_emit_memory(emitter, OP_COMPARE, RAX, RSP, x86_frame_offset(tap));
        x86_emit_jump(emitter, IF_UNEQUAL, &labels->done);
    }
    if (tap->mark_salt)
        x86_emit_unmark(emitter, tap);
}

static void emit_find_record(struct emitter *emitter, struct tap_labels *labels)
{
    EMIT(emitter, "\xa1"); /* movabs X, %eax */
    x86_emit_number(emitter, emitter->request->beacon, 8);
    EMIT(emitter, "\xa9"); /* test $X, %eax */
    x86_emit_number(emitter, FUTEX_OWNER_DIED, 4);
    x86_emit_jump(emitter, IF_UNEQUAL, &labels->done);
    EMIT(emitter, "\xf3\x48\x0f\xae\xcb\xf6\xc3\x01"); /* rdgsbase %rbx; test $1, %bl */
    x86_emit_jump(emitter, IF_EQUAL, &labels->stop);
    x86_emit_memory(emitter, OP_LOAD | OP_NARROW, RAX, RBX, RING_HEAD - RING_TAG);
    EMIT(emitter, "\x25"); /* and $X, %eax */
    x86_emit_number(emitter, emitter->request->ring_size - 1, 4);
    EMIT(emitter, "\x48\x8d\x9c\x03"); /* lea X(%rbx,%rax), %rbx */
    x86_emit_number(emitter, RING_DATA - RING_TAG, 4);
}

static void emit_entry_checks(struct emitter *emitter, const struct tap *tap,
                              struct tap_labels *labels)
{
    if (tap->sieve) {
        x86_emit_sieve(emitter, tap, &labels->rejected);
        x86_emit_mark_accepted(emitter, tap);
    }
    if (tap->caller_salt) {
        struct label listed = {0};
        emit_find_caller(emitter, tap);
        for (int way = 0; way < STUB_CALLER_WAYS; way++) {
            x86_emit_memory(emitter, OP_COMPARE, RAX, RDX,
                            offsetof(struct stub_tables, callers) + 8 * way);
            x86_emit_jump(emitter, IF_EQUAL, &listed);
        }
        x86_emit_jump(emitter, ALWAYS, &labels->stop);
        x86_place_label(emitter, &listed);
    }
    x86_emit_memory(emitter, OP_LOAD, RAX, RSP, x86_frame_offset(tap));
    x86_emit_memory(emitter, OP_STORE, RAX, RBX, RECORD_EXTRA);
}

static void emit_find_kept(struct emitter *emitter, const struct tap *tap)
{
    emit_hash(emitter, tap, OP_LEA, tap->kept_salt, RING_KEPT_BITS);
    EMIT(emitter, "\x6b\xd2"); /* imul $X, %edx, %edx */
    x86_emit_number(emitter, sizeof(struct kept), 1);
}

/* `opcode` on %rax and a field of the ring's `struct kept` that %rdx is the offset of. */
static void emit_on_kept(struct emitter *emitter, unsigned opcode, size_t field)
{
    EMIT(emitter, "\x65");
    x86_emit_memory(emitter, opcode, RAX, RDX,
                    offsetof(struct ring_header, kept) + field - RING_TAG);
}

/* Moves what an exit's READ_SAVED reads stand for from the entry's record, or into the exit's. */
static void emit_keeping(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels)
{
    bool is_entry = tap->kind == TAP_ENTRY;
    const struct form *exit = is_entry ? tap->keeps_for : tap->sections->form;
    int32_t section = (int32_t)tap_header_size(tap->kind);
    emit_find_kept(emitter, tap);
    emit_on_kept(emitter, is_entry ? OP_STORE : OP_COMPARE, offsetof(struct kept, key));
    if (!is_entry) { /* the next call in this frame can enter on another thread */
        x86_emit_jump(emitter, IF_UNEQUAL, &labels->stop);
        EMIT(emitter, "\x31\xc0"); /* xor %eax, %eax */
        emit_on_kept(emitter, OP_STORE, offsetof(struct kept, key));
    }
    size_t word = offsetof(struct kept, words);
    for (size_t i = 0; i < exit->count; i++) {
        if (exit->reads[i].kind != READ_SAVED || !exit->slots[i].is_logged)
            continue;
        if (is_entry)
            x86_emit_memory(emitter, OP_LOAD, RAX, RBX,
                            section + form_slice_offset(tap->sections->form, exit->reads[i].a));
        emit_on_kept(emitter, is_entry ? OP_STORE : OP_LOAD, word);
        if (!is_entry)
            x86_emit_memory(emitter, OP_STORE, RAX, RBX, section + exit->slots[i].at);
        word += sizeof(uint64_t);
    }
}

static void emit_commit(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels)
{
    x86_emit_constant(emitter, RAX, tap->id | (uint64_t)fixed_size(tap) << 32);
    x86_emit_memory(emitter, OP_STORE, RAX, RBX, 0);
    x86_emit_memory(emitter, OP_LEA, RAX, RSP, x86_frame_offset(tap));
    x86_emit_memory(emitter, OP_STORE, RAX, RBX, RECORD_FRAME);
    EMIT(emitter, "\x0f\x31"); /* rdtsc */
    x86_emit_memory(emitter, OP_STORE | OP_NARROW, RAX, RBX, RECORD_TICKS);
    x86_emit_memory(emitter, OP_STORE | OP_NARROW, RDX, RBX, RECORD_TICKS + 4);
    if (has_loose_bytes(tap)) {
        x86_emit_memory(emitter, OP_LOAD | OP_NARROW, RAX, RSP, FRAME_LENGTH);
        x86_emit_memory(emitter, OP_STORE | OP_NARROW, RAX, RBX, RECORD_SIZE);
    } else {
        EMIT(emitter, "\xb8"); /* mov $X, %eax */
        x86_emit_number(emitter, fixed_size(tap), 4);
    }
    x86_emit_ring(emitter, OP_ADD, RAX, RING_HEAD);
    x86_emit_ring(emitter, OP_COMPARE, RAX, RING_LIMIT);
    x86_emit_jump(emitter, IF_ABOVE, &labels->room);
    x86_emit_ring(emitter, OP_STORE, RAX, RING_HEAD);
}

static void emit_body(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels)
{
    if (tap->kind != TAP_ENTRY)
        emit_exit_checks(emitter, tap, labels);

    x86_place_label(emitter, &labels->again);
    emit_find_record(emitter, labels);
    if (tap->kind == TAP_ENTRY)
        emit_entry_checks(emitter, tap, labels);
    else if (tap->kept_salt)
        emit_keeping(emitter, tap, labels);
    if (has_loose_bytes(tap))
        set_length(emitter, tap);
    uint32_t at = tap_header_size(tap->kind);
    for (size_t i = 0; i < tap->section_count; at += tap->sections[i++].form->size) {
        if (!tap->sieve)
            x86_emit_reads(emitter, tap, &tap->sections[i], at, true);
        x86_emit_reads(emitter, tap, &tap->sections[i], at, false);
    }
    if (tap->kind == TAP_ENTRY && tap->kept_salt)
        emit_keeping(emitter, tap, labels);
    emit_commit(emitter, tap, labels);
}

void x86_emit_tap(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels)
{
    emitter->here.tap = tap->kind;
    emit_save(emitter);
    labels->station = emitter->here;
    if (x86_has_shortcut(tap))
        x86_emit_shortcut(emitter, tap, &labels->body);
    else
        emit_body(emitter, tap, labels);
    pass(emitter, tap);
    x86_place_label(emitter, &labels->done);
    emit_restore(emitter);
}

static void begin_detour(struct emitter *emitter, struct tap_labels *labels, struct label *label)
{
    emitter->here = labels->station;
    x86_station(emitter, STATE_NARROW);
    x86_place_label(emitter, label);
}

void x86_emit_tap_detours(struct emitter *emitter, const struct tap *tap, struct tap_labels *labels)
{
    if (x86_has_shortcut(tap)) {
        begin_detour(emitter, labels, &labels->body);
        emit_body(emitter, tap, labels);
        pass(emitter, tap);
        x86_emit_jump(emitter, ALWAYS, &labels->done);
    }
    if (tap->sieve) {
        begin_detour(emitter, labels, &labels->rejected);
        x86_emit_mark_rejected(emitter, tap, &labels->done);
        pass(emitter, tap);
        x86_emit_jump(emitter, ALWAYS, &labels->done);
    }

    begin_detour(emitter, labels, &labels->stop);
    x86_emit_call(emitter, x86_stop);
    pass(emitter, tap);
    x86_emit_jump(emitter, ALWAYS, &labels->done);

    begin_detour(emitter, labels, &labels->room);
    if (!has_loose_bytes(tap))
        set_length(emitter, tap);
    if (tap->kind == TAP_ENTRY)
        EMIT(emitter, "\x31\xd2"); /* xor %edx, %edx */
    else
        x86_emit_memory(emitter, OP_LEA, RDX, RSP, x86_frame_offset(tap));
    x86_set_wide(emitter, true);
    x86_emit_call(emitter, x86_room);
    x86_set_wide(emitter, false);
    EMIT(emitter, "\x85\xc0");                      /* test %eax, %eax */
    if (tap->kept_salt && tap->kind != TAP_ENTRY) { /* the next try needs the key again */
        struct label dropped = {0};
        x86_emit_jump(emitter, IF_UNEQUAL, &dropped);
        emit_find_kept(emitter, tap);
        emit_on_kept(emitter, OP_STORE, offsetof(struct kept, key));
        x86_emit_jump(emitter, ALWAYS, &labels->again);
        x86_place_label(emitter, &dropped);
    } else {
        x86_emit_jump(emitter, IF_EQUAL, &labels->again);
    }
    if (tap->kind == TAP_ENTRY)
        x86_emit_ring(emitter, 0xff, 0, RING_DROPPED); /* inc */
    pass(emitter, tap);
    x86_emit_jump(emitter, ALWAYS, &labels->done);
}
