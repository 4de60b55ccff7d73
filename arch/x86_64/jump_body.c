/* Decoding one function, and marking where control may enter it and which lines can move. */
#include "arch/x86_64/jump_body.h"

#include "arch/x86_64/jump_text.h"

enum {
    SHORT_REACH = 130, /* how far from its target a two-byte branch can start */
    PADDING_ALIGNMENT = 16,
    MAX_BODY_SIZE = 1 << 20,
};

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
        struct bytes code = text_bytes_at(text, at);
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
    struct bytes code = text_bytes_at(text, body->extent.start);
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
        struct bytes code = text_bytes_at(text, at);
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
        text_add_target(text, target);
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
        bool is_targeted = line->is_label || text_is_target(text, address) ||
                           (body->is_opaque && address < body->extent.end);
        for (size_t i = 1; line->is_filler && i < line->length; i++)
            is_targeted |= text_is_target(text, address + i);
        line->is_movable &= !(line->is_locked && text_is_target(text, address + 1));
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
