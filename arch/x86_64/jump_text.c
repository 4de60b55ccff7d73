/*
 * Finding every address that control may come to. The searches over a whole module go by bytes:
 * they find too much, which costs a window now and then, and they need no decoding to be right.
 */
#include "arch/x86_64/jump_text.h"

#include "arch/x86_64/jump_body.h"

#include <elf.h>

/* Long branches and calls, and addresses that the code takes, which go to `taken` too. */
static void scan_code(struct text *text, const struct text_part *part, file_addrs *taken)
{
    const uint8_t *code = part->bytes.data;
    for (size_t at = 1; at + 4 <= part->bytes.len; at++) {
        uint8_t last = code[at - 1];
        uint8_t before = at > 1 ? code[at - 2] : 0;
        file_addr after = part->address + at + 4;
        file_addr target = after + int32_at(code + at);
        if (last == 0xe8) {
            if (text_add_target(text, target) && span_holds(text->code, after))
                vec_push(&text->calls,
                         (struct direct_call){target - text->code.start, after - text->code.start});
        } else if (last == 0xe9 || (before == 0x0f && (last & 0xf0) == 0x80)) {
            text_add_target(text, target);
        } else if (before == 0x8d && (last & 0xc7) == 0x05) { /* lea X(%rip) */
            text_add_target(text, target);
            vec_push(taken, target);
        }
    }
}

/*
 * The kernel goes by the addresses in a `struct rseq_cs`. The instruction before the sequence,
 * which announces it, must lead straight in, and the word before the abort handler is a signature.
 */
static void note_sequence(struct text *text, file_addr descriptor, file_addr start, file_addr abort)
{
    struct cursor fields = cursor_over(text_bytes_at(text, descriptor));
    uint64_t version = cursor_fixed(&fields, 4);
    cursor_bytes(&fields, 12);
    uint64_t length = cursor_fixed(&fields, 8);
    if (fields.failed || version || !length || length >= ARCH_PAGE_SIZE ||
        !span_holds(text->code, start) || !span_holds(text->code, abort))
        return;
    vec_push(&text->pinned, (struct span){start - 1, start + length});
    vec_push(&text->pinned, (struct span){abort - 4, abort});
}

/* Pointers to code: absolute tables, the addends of relocations, and exported symbols. */
static void scan_words(struct text *text, const struct text_part *part)
{
    for (size_t at = -part->address % 8; at + 8 <= part->bytes.len; at += 8) {
        uint64_t words[6] = {0};
        memcpy(words, part->bytes.data + at, 8);
        if (!text_add_target(text, words[0]) || at < 16 || at + 24 > part->bytes.len)
            continue;
        /* A descriptor's start, in its place or as the addend of the first of two relocations. */
        size_t left = part->bytes.len - (at - 16);
        memcpy(words, part->bytes.data + at - 16, left < sizeof words ? left : sizeof words);
        if ((part->address + at) % 32 == 8 && words[1] >> 35 == 0)
            note_sequence(text, part->address + at - 8, words[2], words[4]);
        if (words[0] % 32 == 8 && words[1] == R_X86_64_RELATIVE && words[3] == words[0] + 16)
            note_sequence(text, words[0] - 8, words[2], words[5]);
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct direct_call *a = left, *b = right;
    return (a->callee > b->callee) - (a->callee < b->callee);
}

/* Any address that is taken may be a table of distances from itself. It ends where they do. */
static void scan_tables(struct text *text, file_addrs *taken)
{
    vec_sort(taken, vec_compare_u64);
    for (size_t i = 0; i < taken->len; i++) {
        file_addr base = taken->items[i];
        struct bytes table = text_bytes_at(text, base);
        if (i + 1 < taken->len && taken->items[i + 1] - base < table.len)
            table.len = taken->items[i + 1] - base;
        for (size_t at = 0; at + 4 <= table.len; at += 4)
            if (!text_add_target(text, base + int32_at(table.data + at)))
                break;
    }
}

struct text *arch_text_new(const struct text_source *source)
{
    struct text *text = NEW(struct text);
    text->source = *source;
    const struct text_part *end = source->parts + source->part_count;
    for (const struct text_part *part = source->parts; part < end; part++) {
        if (part->executable && !text->code.end)
            text->code.start = part->address;
        if (part->executable)
            text->code.end = part->address + part->bytes.len;
    }
    if (text->code.end - text->code.start > ARCH_REACH)
        text->code = (struct span){0};
    text->targets = xcalloc((text->code.end - text->code.start) / 8 + 1, 1);

    file_addrs taken = {0};
    for (const struct text_part *part = source->parts; part < end; part++) {
        if (part->executable)
            scan_code(text, part, &taken);
        scan_words(text, part);
    }
    scan_tables(text, &taken);
    vec_free(&taken);
    vec_sort(&text->calls, compare_calls);
    return text;
}

void arch_text_free(struct text *text)
{
    map_foreach(entry, &text->bodies) {
        struct body *body = entry->value;
        vec_free(&body->lines);
        free(body);
    }
    map_free(&text->bodies);
    vec_free(&text->calls);
    vec_free(&text->pinned);
    free(text->targets);
    free(text);
}

void arch_text_callers(const struct text *text, file_addr function, size_t most, file_addrs *out)
{
    uint64_t callee = function - text->code.start;
    size_t low = bisect(at, text->calls.len, text->calls.items[at].callee < callee);
    for (; most && low < text->calls.len && text->calls.items[low].callee == callee; low++, most--)
        vec_push(out, text->code.start + text->calls.items[low].after);
}
