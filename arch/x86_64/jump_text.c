/*
 * Finding every address that control may come to. The searches over a whole module go by bytes:
 * they find too much, which costs a window now and then, and they need no decoding to be right.
 */
#include "arch/x86_64/jump_body.h"
#include "base/map.h"

#include <elf.h>

enum {
    SHORT_REACH = 130, /* how far from its target a two-byte branch can start */
    PADDING_ALIGNMENT = 16,
    MAX_BODY_SIZE = 1 << 20,
};

/* Offsets from the start of the code. */
struct direct_call {
    uint32_t callee, after;
};

struct text {
    struct text_source source;
    struct span code; /* around all of the executable parts */
    uint8_t *targets; /* a bit for each byte of `code` */
    VEC(struct direct_call) calls;
    VEC(struct span) pinned; /* restartable sequences */
    struct map bodies;       /* by start */
};

static struct bytes bytes_at(const struct text *text, file_addr address)
{
    for (size_t i = 0; i < text->source.part_count; i++) {
        const struct text_part *part = &text->source.parts[i];
        if (address - part->address < part->bytes.len)
            return bytes_from(part->bytes, address - part->address);
    }
    return (struct bytes){0};
}

static int32_t int32_at(const uint8_t *bytes)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static bool add_target(struct text *text, file_addr address)
{
    if (!span_holds(text->code, address))
        return false;
    uint64_t bit = address - text->code.start;
    text->targets[bit / 8] |= 1 << bit % 8;
    return true;
}

static bool is_target(const struct text *text, file_addr address)
{
    uint64_t bit = address - text->code.start;
    return span_holds(text->code, address) && text->targets[bit / 8] >> bit % 8 & 1;
}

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
            if (add_target(text, target) && span_holds(text->code, after))
                vec_push(&text->calls,
                         (struct direct_call){target - text->code.start, after - text->code.start});
        } else if (last == 0xe9 || (before == 0x0f && (last & 0xf0) == 0x80)) {
            add_target(text, target);
        } else if (before == 0x8d && (last & 0xc7) == 0x05) { /* lea X(%rip) */
            add_target(text, target);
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
    struct cursor fields = cursor_over(bytes_at(text, descriptor));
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
        if (!add_target(text, words[0]) || at < 16 || at + 24 > part->bytes.len)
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

static int compare_addresses(const void *left, const void *right)
{
    file_addr a = *(const file_addr *)left, b = *(const file_addr *)right;
    return (a > b) - (a < b);
}

static int compare_calls(const void *left, const void *right)
{
    const struct direct_call *a = left, *b = right;
    return (a->callee > b->callee) - (a->callee < b->callee);
}

/* Any address that is taken may be a table of distances from itself. It ends where they do. */
static void scan_tables(struct text *text, file_addrs *taken)
{
    vec_sort(taken, compare_addresses);
    for (size_t i = 0; i < taken->len; i++) {
        file_addr base = taken->items[i];
        struct bytes table = bytes_at(text, base);
        if (i + 1 < taken->len && taken->items[i + 1] - base < table.len)
            table.len = taken->items[i + 1] - base;
        for (size_t at = 0; at + 4 <= table.len; at += 4)
            if (!add_target(text, base + int32_at(table.data + at)))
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

bool x86_body_find(const struct body *body, file_addr address, size_t *out)
{
    uint64_t offset = address - body->extent.start;
    size_t low = bisect(at, body->lines.len, body->lines.items[at].offset < offset);
    *out = low;
    return low < body->lines.len && body->lines.items[low].offset == offset;
}

/* Padding has a displacement of zero. Any other is a signature or a mark that something reads. */
static bool carries_data(const uint8_t *code, const struct instruction *what)
{
    for (size_t at = what->opcode_at + 3; at < what->length; at++)
        if (code[at])
            return true;
    return false;
}

static struct line line_of(const uint8_t *code, const struct instruction *what, uint32_t offset)
{
    const uint8_t *opcode = code + what->opcode_at;
    uint8_t prefix = what->opcode_at ? opcode[-1] : 0;
    bool is_nop = (opcode[0] == 0x90 && (prefix == 0 || prefix == 0x66)) ||
                  (opcode[0] == 0x0f && opcode[1] == 0x1f && !carries_data(code, what));
    bool is_plain_branch = (opcode[0] & 0xf0) == 0x70 || opcode[0] == 0x0f;
    bool enters_kernel = what->flow == FLOW_SYSCALL || what->flow == FLOW_HALT ||
                         opcode[0] == 0xcd || opcode[0] == 0xf1;
    bool sets_flags = opcode[0] == 0x9d; /* popf can start single steps */
    return (struct line){
        .offset = offset,
        .length = what->length,
        .flow = what->flow,
        .is_movable =
            !enters_kernel && !sets_flags && (what->flow != FLOW_BRANCH || is_plain_branch),
        .is_locked = code[0] == 0xf0,
        .is_filler = is_nop || opcode[0] == 0xcc,
    };
}

struct decoding {
    struct body *body;
    file_addrs branches; /* targets within the body */
    bool jumps_indirectly, takes_start;
};

static void note_references(struct decoding *decoding, const uint8_t *code,
                            const struct instruction *what)
{
    struct body *body = decoding->body;
    bool is_inner = span_holds(body->extent, what->target);
    if (what->flow == FLOW_BRANCH || what->flow == FLOW_JUMP) {
        body->leaves |= !is_inner;
        body->reenters |= what->target == body->extent.start;
    }
    if (what->flow == FLOW_INDIRECT_JUMP)
        body->leaves = decoding->jumps_indirectly = true;
    if (is_inner)
        vec_push(&decoding->branches, what->target);

    /* An address of its own in a register can have anything added to it. A call yields one too. */
    file_addr taken = what->operand;
    if (what->flow == FLOW_CALL && what->target != body->extent.start)
        taken = what->target;
    else if (!taken && what->flow == FLOW_NEXT && what->length >= 5 && body->extent.start >> 16)
        taken = (uint32_t)int32_at(code + what->length - 4);
    decoding->takes_start |= taken == body->extent.start;
    body->is_opaque |= taken != body->extent.start && span_holds(body->extent, taken);
}

/* Up to the next multiple of 16, as long as it belongs to nothing else. */
static void decode_padding(const struct text *text, struct body *body)
{
    struct instruction what;
    struct span other;
    file_addr limit = (body->extent.end + PADDING_ALIGNMENT - 1) & -(file_addr)PADDING_ALIGNMENT;
    for (file_addr at = body->extent.end; at < limit; at += what.length) {
        struct bytes code = bytes_at(text, at);
        if (!code.data || !arch_decode(code, at, &what) || at + what.length > limit)
            return;
        struct line line = line_of(code.data, &what, at - body->extent.start);
        if (!line.is_filler || text->source.extent(text->source.context, at, &other))
            return;
        vec_push(&body->lines, line);
    }
}

static const char *decode(const struct text *text, struct decoding *decoding)
{
    struct body *body = decoding->body;
    struct bytes code = bytes_at(text, body->extent.start);
    uint64_t size = body->extent.end - body->extent.start;
    if (size > MAX_BODY_SIZE)
        return "it is over a megabyte long";
    if (!size || size > code.len || !span_holds(text->code, body->extent.start))
        return "its code is not in its file";
    code.len = size;

    struct instruction what;
    for (size_t at = 0; at < size; at += what.length) {
        if (!arch_decode(bytes_from(code, at), body->extent.start + at, &what))
            return "some of its code cannot be decoded";
        vec_push(&body->lines, line_of(code.data + at, &what, at));
        note_references(decoding, code.data + at, &what);
    }
    vec_foreach(target, &decoding->branches) {
        size_t index;
        if (x86_body_find(body, *target, &index))
            body->lines.items[index].is_label = true;
        else if (x86_body_find(body, *target - 1, &index) && body->lines.items[index].is_locked)
            body->lines.items[index].is_movable = false;
        else
            return "it branches into the middle of an instruction";
    }
    body->is_opaque |= decoding->takes_start && decoding->jumps_indirectly;
    decode_padding(text, body);
    return NULL;
}

static struct body *body_holding(struct text *text, file_addr address)
{
    struct span extent;
    if (!text->source.extent(text->source.context, address, &extent))
        return NULL;
    struct body *body = map_get(&text->bodies, extent.start);
    if (body)
        return span_holds(body->extent, address) ? body : NULL;
    body = NEW(struct body);
    body->extent = extent;
    struct decoding decoding = {.body = body};
    body->refusal = decode(text, &decoding);
    vec_free(&decoding.branches);
    map_put(&text->bodies, extent.start, body);
    return body;
}

/* A byte that looks like a short branch is one, unless its own function decodes otherwise. */
static void scan_neighbours(struct text *text, struct span around, struct span own)
{
    for (file_addr at = around.start; at < around.end; at++) {
        struct bytes code = bytes_at(text, at);
        if (code.len < 2 || !span_holds(text->code, at))
            continue;
        uint8_t opcode = code.data[0];
        file_addr target = at + 2 + (int8_t)code.data[1];
        if (!((opcode & 0xf0) == 0x70 || opcode == 0xeb || (opcode & 0xfc) == 0xe0) ||
            !span_holds(own, target))
            continue;
        const struct body *other = body_holding(text, at);
        if (other && !other->refusal) {
            size_t index;
            bool starts = x86_body_find(other, at, &index);
            const struct line *line = &other->lines.items[index - !starts];
            if ((line->flow != FLOW_BRANCH && line->flow != FLOW_JUMP) ||
                other->extent.start + line->offset + line->length != at + 2)
                continue;
        }
        add_target(text, target);
    }
}

static void pin_sequences(const struct text *text, struct body *body, struct span own)
{
    vec_foreach(pinned, &text->pinned) {
        if (pinned->start >= own.end || pinned->end <= own.start)
            continue;
        vec_foreach(line, &body->lines)
            if (own.start + line->offset < pinned->end &&
                own.start + line->offset + line->length > pinned->start)
                line->is_movable = line->is_filler = false;
    }
}

/*
 * What follows a call is returned to, as is what follows a trap that has a handler. What follows
 * the end of a flow may be a landing pad.
 */
static void label(struct text *text, struct body *body)
{
    struct span own = arch_body_span(body);
    pin_sequences(text, body, own);
    file_addr lowest = own.start > SHORT_REACH ? own.start - SHORT_REACH : 0;
    scan_neighbours(text, (struct span){lowest, own.start}, own);
    scan_neighbours(text, (struct span){own.end, own.end + SHORT_REACH}, own);

    bool is_reached = true, is_resumed = false;
    vec_foreach(line, &body->lines) {
        file_addr address = own.start + line->offset;
        bool is_targeted = line->is_label || is_target(text, address) ||
                           (body->is_opaque && address < body->extent.end);
        for (size_t i = 1; line->is_filler && i < line->length; i++)
            is_targeted |= is_target(text, address + i);
        line->is_movable &= !(line->is_locked && is_target(text, address + 1));
        line->is_dead = !is_reached && !is_targeted && line->is_filler;
        line->is_label = is_targeted || is_resumed || (!is_reached && !line->is_dead);
        is_reached = !line->is_dead && line->flow != FLOW_JUMP &&
                     line->flow != FLOW_INDIRECT_JUMP && line->flow != FLOW_RETURN;
        is_resumed = x86_line_calls(line) || (line->flow == FLOW_HALT && !line->is_dead);
        if (address + line->length == body->extent.end)
            body->leaves |= is_reached && !is_resumed;
    }
    struct line *first = body->lines.items;
    first->is_label = true;
    /* An offset of 0 means no landing pad, so compilers put one byte before a fragment's first. */
    if (body->lines.len > 1 && first->is_filler && first->length == 1 && !first[1].is_filler)
        first[1].is_label = true;
    body->leaves |= body->is_opaque;
    body->is_labelled = true;
}

const struct body *arch_text_body(struct text *text, file_addr address, const char **reason)
{
    struct body *body = body_holding(text, address);
    *reason = body ? body->refusal : "no symbol or unwind table says where its code ends";
    if (*reason)
        return NULL;
    if (!body->is_labelled)
        label(text, body);
    return body;
}

struct span arch_body_span(const struct body *body)
{
    const struct line *last = &vec_last(&body->lines);
    return (struct span){body->extent.start, body->extent.start + last->offset + last->length};
}

bool arch_body_returns(const struct body *body, file_addrs *out)
{
    vec_foreach(line, &body->lines)
        if (line->flow == FLOW_RETURN)
            vec_push(out, body->extent.start + line->offset);
    return !body->leaves;
}

bool arch_body_follows_call(const struct body *body, file_addr address)
{
    size_t index;
    return x86_body_find(body, address, &index) && index &&
           x86_line_calls(&body->lines.items[index - 1]);
}

bool arch_body_reenters(const struct body *body)
{
    return body->reenters;
}
