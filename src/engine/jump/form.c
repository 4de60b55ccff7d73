/* A stub logs registers and memory. It works out the rest only for an address or for the sieve. */
#include "engine/jump/form.h"

#define MOST_SIZE (UINT64_C(1) << 30)

static bool is_input(const struct read *read)
{
    return read->kind == READ_REGISTER || read->kind == READ_THREAD_POINTER ||
           read_touches_memory(read);
}

static bool is_kept(const struct form *form, size_t index)
{
    return form->reads[index].kind == READ_SAVED && form->slots[index].is_logged;
}

static void need(struct form *form, struct slice slice, bool is_early)
{
    if (!slice.size)
        return;
    struct form_slot *slot = &form->slots[slice.read];
    slot->is_logged = true;
    slot->is_early |= is_early;
    slot->is_loose = false;
}

static const char *choose_reads(struct form *form, const struct sieve *sieve,
                                const struct form *exit)
{
    for (size_t i = 0; i < form->count; i++) {
        const struct read *read = &form->reads[i];
        form->slots[i].is_logged = is_input(read);
        form->slots[i].is_loose = read->kind == READ_STRING || read->kind == READ_COUNTED;
    }
    for (size_t i = 0; sieve && i < sieve->len; i++) {
        need(form, sieve->items[i].left.slice, true);
        need(form, sieve->items[i].right.slice, true);
    }
    for (size_t i = 0; exit && i < exit->count; i++)
        if (is_kept(exit, i))
            need(form, exit->reads[i].a, false);
    for (size_t i = form->count; i-- > 0;) {
        const struct read *read = &form->reads[i];
        if (!form->slots[i].is_logged)
            continue;
        if (read->kind == READ_SAVED && (read->size > 8 || ++form->kept > RING_KEPT_WORDS))
            return "its spec reads, at the return, through too much from the entry";
        if (read->kind == READ_SAVED)
            continue;
        if (read->kind == READ_REGISTER && read->size > arch_stub_register_size(read->number))
            return "its spec reads a register that only a stop can show";
        need(form, read->a, form->slots[i].is_early);
        need(form, read->b, form->slots[i].is_early);
    }
    return NULL;
}

static uint64_t in_words(uint64_t size)
{
    return (size + 7) & -UINT64_C(8);
}

static uint64_t slot_size(const struct read *read, const struct form_slot *slot)
{
    if (read_touches_memory(read))
        return sizeof(struct fetched) + (slot->is_loose ? 0 : in_words(read->size));
    if (read->kind == READ_JOIN)
        return in_words(read->size) + 8;
    return read->kind == READ_REGISTER ? arch_stub_register_size(read->number) : 8;
}

static const char *lay_out(struct form *form)
{
    uint64_t size = 0, loose = 0;
    for (size_t i = 0; i < form->count; i++) {
        struct form_slot *slot = &form->slots[i];
        if (!slot->is_logged)
            continue;
        slot->at = size;
        size += slot_size(&form->reads[i], slot);
        loose += slot->is_loose ? in_words(form->reads[i].size) : 0;
    }
    form->size = size;
    form->most_size = size + loose;
    return size + loose > MOST_SIZE ? "its spec reads more than any ring holds" : NULL;
}

const char *form_init(struct form *form, const struct phase *phase, const struct sieve *sieve,
                      const struct form *exit)
{
    *form = (struct form){0};
    if (!phase->read_count)
        return NULL;
    form->reads = phase->reads;
    form->count = phase->read_count;
    form->slots = xcalloc(form->count, sizeof *form->slots);
    const char *refusal = choose_reads(form, sieve, exit);
    if (!refusal)
        refusal = lay_out(form);
    if (refusal)
        form_free(form);
    return refusal;
}

void form_free(struct form *form)
{
    free(form->slots);
    *form = (struct form){0};
}

bool form_needs_addresses(const struct form *form)
{
    for (size_t i = 0; i < form->count; i++)
        if (form->slots[i].is_logged && (form->reads[i].kind == READ_MODULE_ADDRESS ||
                                         form->reads[i].kind == READ_LINKED_ADDRESS))
            return true;
    return false;
}

static bool same_slice(struct slice a, struct slice b)
{
    return a.size == b.size &&
           (!a.size || (a.read == b.read && a.offset == b.offset && a.is_signed == b.is_signed));
}

static bool same_read(const struct read *a, const struct read *b)
{
    return a->kind == b->kind && a->operation == b->operation && a->number == b->number &&
           a->stride == b->stride && a->size == b->size && same_slice(a->a, b->a) &&
           same_slice(a->b, b->b);
}

bool form_same(const struct form *a, const struct form *b)
{
    if (a->count != b->count || form_needs_addresses(a))
        return a == b;
    for (size_t i = 0; i < a->count; i++)
        if (!same_read(&a->reads[i], &b->reads[i]))
            return false;
    return true;
}

bool form_inputs(const struct form *form, struct bytes record, uint32_t at, struct bytes *inputs)
{
    if (at + form->size > record.len)
        return false;
    for (size_t i = 0; i < form->count; i++) {
        const struct read *read = &form->reads[i];
        const struct form_slot *slot = &form->slots[i];
        const uint8_t *start = record.data + at + slot->at;
        if (!read_touches_memory(read)) {
            inputs[i] = bytes_of(start, slot->is_logged ? read->size : 0);
            continue;
        }
        const volatile struct fetched *shared = (const void *)start;
        struct fetched fetched = {shared->got, shared->at};
        if (!slot->is_loose)
            fetched.at = at + slot->at + sizeof fetched;
        if (fetched.got > read->size || (uint64_t)fetched.at + fetched.got > record.len)
            return false;
        inputs[i] = bytes_of(record.data + fetched.at, fetched.got);
    }
    return true;
}

bool form_find_plain(const struct form *form, const struct phase *phase, struct plain_form *out)
{
    if (phase->fields.len > FORM_PLAIN_FIELDS)
        return false;
    for (out->count = out->width = 0; out->count < phase->fields.len; out->count++) {
        const struct shape *shape = &phase->shapes[out->count];
        if (shape->kind != SHAPE_NUMBER || shape->bit_size || shape->data.offset ||
            shape->size > shape->data.size || shape->size > sizeof(uint64_t) ||
            form->reads[shape->data.read].kind != READ_REGISTER)
            return false;
        out->fields[out->count].at = form->slots[shape->data.read].at;
        out->fields[out->count].size = shape->size;
        out->width += 1 + shape->size;
    }
    return true;
}
