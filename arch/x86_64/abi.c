/* The System V classification of arguments and results. */
#include "arch/x86_64/abi_registers.h"
#include "arch/x86_64/abi_rust.h"

enum word_class {
    CLASS_NONE,
    CLASS_INTEGER,
    CLASS_SSE,
    CLASS_SSE_UP,
    CLASS_X87,
    CLASS_X87_UP,
    CLASS_MEMORY,
    CLASS_UNKNOWN,
};

enum {
    WORDS = 2, /* that a value in registers can have */
    VECTOR_ARGUMENTS = 8,
    WIDEST_VECTOR = 64,
};

static const unsigned integer_arguments[] = {RDI, RSI, RDX, RCX, R8, R9};

struct classes {
    enum word_class words[WORDS];
    struct span spans[WORDS]; /* for Rust, whose halves need not be eight bytes each */
    bool has_gap;             /* that alignment does not explain */
    bool is_askew;            /* a part is off its alignment, unless that part is packed */
    enum abi_dialect dialect;
};

static uint64_t round_up(uint64_t number, uint64_t step)
{
    return step ? (number + step - 1) / step * step : number;
}

static void merge(struct classes *classes, uint64_t offset, enum word_class added)
{
    enum word_class *word = &classes->words[offset < ABI_WORD ? 0 : 1];
    enum word_class low = *word < added ? *word : added, high = *word < added ? added : *word;
    if (low == CLASS_NONE || low == high || high >= CLASS_MEMORY)
        *word = high;
    else if (low == CLASS_INTEGER)
        *word = CLASS_INTEGER;
    else
        *word = high >= CLASS_X87 ? CLASS_MEMORY : CLASS_SSE;
}

static void classify_at(struct classes *classes, const struct ctype *type, uint64_t offset);

static void classify_members(struct classes *classes, const struct ctype *type, uint64_t offset)
{
    uint64_t end = 0;
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];
        uint64_t start = member->bit_offset / 8, stop = start + member->type->size;
        if (member->bit_size) {
            stop = (member->bit_offset + member->bit_size + 7) / 8;
            merge(classes, offset + start, CLASS_INTEGER);
            merge(classes, offset + stop - 1, CLASS_INTEGER);
        } else {
            classify_at(classes, member->type, offset + start);
        }
        classes->has_gap |= start > round_up(end, member->type->alignment);
        end = stop > end ? stop : end;
    }
    classes->has_gap |= end && type->size > round_up(end, type->alignment);
}

static void classify_scalar(struct classes *classes, const struct ctype *type, uint64_t offset)
{
    bool is_sse = type->kind == CTYPE_FLOAT || type->is_vector;
    enum word_class low = is_sse ? CLASS_SSE : CLASS_INTEGER;
    enum word_class high = is_sse ? CLASS_SSE_UP : CLASS_INTEGER;
    if (type->is_extended) {
        low = CLASS_X87;
        high = CLASS_X87_UP;
    }
    if (!type->size || offset % type->size)
        low = high = CLASS_MEMORY;
    if (type->is_vector && (type->size < ABI_WORD || type->count == 1))
        low = high = CLASS_UNKNOWN; /* compilers disagree */
    merge(classes, offset, low);
    if (type->size > ABI_WORD)
        merge(classes, offset + ABI_WORD, high);
}

static bool is_quad_float(const struct ctype *type)
{
    return type->kind == CTYPE_FLOAT && type->size == 16 && !type->is_extended;
}

static bool is_clang(enum abi_dialect dialect)
{
    return dialect == ABI_CLANG || dialect == ABI_OLD_CLANG;
}

/** clang keeps an atomic aggregate or member in memory. Later versions may come to follow gcc. */
static enum word_class atomic_class(enum abi_dialect dialect)
{
    return dialect == ABI_OLD_CLANG ? CLASS_MEMORY : CLASS_UNKNOWN;
}

/** Whether it is aligned depends on whether its typedef counts, as it does to some clangs. */
static bool is_aligned_in_dispute(const struct ctype *type, uint64_t offset)
{
    return type->typedef_alignment && type->alignment &&
           !(offset % type->typedef_alignment) != !(offset % type->alignment);
}

static void classify_at(struct classes *classes, const struct ctype *type, uint64_t offset)
{
    /* Compilers differ over an empty array, and treat [] unlike [0], which look alike here. */
    bool is_empty_array = type->kind == CTYPE_ARRAY && !type->count;
    if (type->kind == CTYPE_OPAQUE || is_empty_array || offset + type->size > WORDS * ABI_WORD) {
        merge(classes, offset, CLASS_UNKNOWN);
    } else if (is_clang(classes->dialect) && type->is_atomic) {
        merge(classes, offset, atomic_class(classes->dialect));
    } else if (is_clang(classes->dialect) && is_aligned_in_dispute(type, offset)) {
        classes->is_askew = true;
    } else if (type->kind == CTYPE_STRUCT) {
        /* Merging depends on the order, so a part is settled before it joins the whole. */
        struct classes part = {.dialect = classes->dialect};
        classify_members(&part, type, offset);
        const struct member *tag = type->variants ? &type->variants->tag : NULL;
        if (tag && tag->type && !type->variants->has_default)
            classify_at(&part, tag->type, offset + tag->bit_offset / 8);
        bool is_torn = part.words[1] == CLASS_X87_UP && part.words[0] != CLASS_X87;
        merge(classes, 0, part.words[0]);
        merge(classes, ABI_WORD, is_torn ? CLASS_MEMORY : part.words[1]);
        classes->has_gap |= part.has_gap && !type->rust_version;
        /* Bit fields alone can align it. gcc only minds that in a union. */
        bool is_minded = type->is_union || classes->dialect != ABI_STANDARD;
        bool is_askew = is_minded && type->alignment && offset % type->alignment;
        if (is_askew && !type->may_be_packed && classes->dialect != ABI_STANDARD)
            merge(classes, offset, CLASS_MEMORY);
        classes->is_askew |= is_askew || part.is_askew;
    } else if (type->kind == CTYPE_COMPLEX || (type->kind == CTYPE_ARRAY && !type->is_vector)) {
        for (uint64_t at = 0; type->target->size && at < type->size; at += type->target->size)
            classify_at(classes, type->target, offset + at);
    } else if (classes->dialect == ABI_OLD_CLANG && is_quad_float(type)) {
        merge(classes, offset, CLASS_MEMORY);
    } else if (type->kind != CTYPE_VOID) {
        classify_scalar(classes, type, offset);
    }
}

/** Such a value is in a register or in memory, depending on the options it was compiled with. */
static bool is_wide_vector(const struct ctype *type)
{
    if (type->size > WIDEST_VECTOR || type->is_vector)
        return type->size <= WIDEST_VECTOR;
    if (type->kind == CTYPE_ARRAY)
        return type->count == 1 && is_wide_vector(type->target);
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++)
        if (type->members[i].type->size == type->size && is_wide_vector(type->members[i].type))
            return true;
    return false;
}

static struct classes all_of(enum word_class class)
{
    return (struct classes){.words = {class, class}};
}

static struct classes classify(const struct ctype *type, enum abi_dialect dialect)
{
    if (type->kind == CTYPE_OPAQUE || type->may_be_immovable)
        return all_of(CLASS_UNKNOWN);
    if (type->size > WORDS * ABI_WORD)
        return all_of(is_wide_vector(type) ? CLASS_UNKNOWN : CLASS_MEMORY);
    /* clang rounds up the size and the alignment of an atomic struct, which DWARF does not show. */
    bool is_scalar = type->kind != CTYPE_STRUCT && type->kind != CTYPE_COMPLEX;
    if (is_clang(dialect) && type->is_atomic && !is_scalar)
        return all_of(CLASS_UNKNOWN);
    struct classes classes = {.dialect = is_scalar ? ABI_STANDARD : dialect};
    classify_at(&classes, type, 0);
    enum word_class *words = classes.words;
    if (words[0] == CLASS_UNKNOWN || words[1] == CLASS_UNKNOWN)
        return all_of(CLASS_UNKNOWN);
    if (words[0] == CLASS_MEMORY || words[1] == CLASS_MEMORY)
        return all_of(CLASS_MEMORY);
    if (classes.is_askew)
        return (struct classes){{CLASS_UNKNOWN, CLASS_UNKNOWN}, .is_askew = true};
    /* A gap is a bit field with no name, which DWARF leaves out and only gcc counts. */
    if (classes.has_gap &&
        (words[0] != CLASS_INTEGER || (type->size > ABI_WORD && words[1] != CLASS_INTEGER)))
        return all_of(CLASS_UNKNOWN);
    if (words[1] == CLASS_SSE_UP && words[0] != CLASS_SSE)
        words[1] = CLASS_SSE;
    return classes;
}

static bool is_rust(enum abi_dialect dialect)
{
    return dialect == ABI_RUST || dialect == ABI_RUST_REPR_C;
}

static struct classes classify_rust(const struct ctype *type, enum abi_dialect dialect)
{
    if (type->kind == CTYPE_INTEGER)
        return classify(type, dialect);
    struct rust_form form = rust_passing(type, dialect == ABI_RUST_REPR_C);
    if (form.kind != RUST_SCALARS)
        return all_of(form.kind == RUST_MEMORY ? CLASS_MEMORY : CLASS_UNKNOWN);
    struct classes classes = {0};
    for (size_t i = 0; i < form.count; i++) {
        const struct rust_scalar *scalar = &form.scalars[i];
        classes.words[i] = scalar->kind == CTYPE_FLOAT ? CLASS_SSE : CLASS_INTEGER;
        classes.spans[i] = (struct span){scalar->offset, scalar->offset + scalar->size};
    }
    return classes;
}

static struct location place(struct abi_call *call, const struct piece *pieces, size_t count)
{
    return (struct location){arena_copy(call->arena, pieces, count * sizeof *pieces), count,
                             VALUE_UNKNOWN_PLACE};
}

static struct location lose_track(struct abi_call *call)
{
    call->lost_integers = call->lost_vectors = call->lost_stack = true;
    return location_missing(VALUE_UNKNOWN_PLACE);
}

static struct piece word_piece(const struct ctype *type, const struct classes *classes, int word)
{
    struct span span = classes->spans[word];
    if (span.end)
        return (struct piece){PIECE_REGISTER, span.start, .size = span.end - span.start};
    uint64_t at = word * ABI_WORD, rest = type->size - at;
    bool is_whole = classes->words[1] == CLASS_SSE_UP || classes->words[1] == CLASS_X87_UP;
    return (struct piece){PIECE_REGISTER, at,
                          .size = is_whole || rest < ABI_WORD ? rest : ABI_WORD};
}

struct location abi_begin(struct abi_call *call, enum abi_dialect dialect,
                          const struct ctype *result, struct arena *arena)
{
    *call = (struct abi_call){.arena = arena, .dialect = dialect};
    if (result->kind == CTYPE_COMPLEX && result->target->is_extended) {
        uint64_t half = result->target->size;
        struct piece parts[] = {{.size = half, .reg = ST0}, {.at = half, .size = half, .reg = ST1}};
        return place(call, parts, COUNT(parts));
    }
    struct classes classes = result->is_immovable ? all_of(CLASS_MEMORY)
                             : is_rust(dialect)   ? classify_rust(result, dialect)
                                                  : classify(result, dialect);
    if (classes.words[0] == CLASS_UNKNOWN) {
        /* It takes the first register only if it is returned through memory. */
        bool is_small = result->size && result->size <= (is_rust(dialect) ? ABI_WORD : 0);
        call->lost_integers = !is_small;
        return location_missing(VALUE_UNKNOWN_PLACE);
    }
    if (classes.words[0] == CLASS_MEMORY) {
        call->result_at_entry = place(call,
                                      &(struct piece){PIECE_RELATIVE, .size = result->size,
                                                      .reg = integer_arguments[call->integers++]},
                                      1);
        return place(call, &(struct piece){PIECE_RELATIVE, .size = result->size, .reg = RAX}, 1);
    }
    struct piece pieces[WORDS];
    size_t count = 0;
    unsigned integer = RAX, vector = XMM0;
    for (int word = 0; word < WORDS; word++) {
        enum word_class class = classes.words[word];
        if (class != CLASS_INTEGER && class != CLASS_SSE && class != CLASS_X87)
            continue;
        pieces[count] = word_piece(result, &classes, word);
        pieces[count++].reg = class == CLASS_X87 ? ST0 : class == CLASS_SSE ? vector++ : integer++;
    }
    return place(call, pieces, count);
}

static struct piece take_stack(struct abi_call *call, uint64_t size, uint64_t alignment)
{
    uint64_t offset = round_up(call->stack, alignment);
    call->stack = offset + round_up(size, ABI_WORD);
    return (struct piece){PIECE_FRAME, .size = size, .offset = (int64_t)offset};
}

static bool is_wide_integer(const struct ctype *type)
{
    return type->kind == CTYPE_INTEGER && type->size > ABI_WORD;
}

static struct location on_stack(struct abi_call *call, const struct ctype *type)
{
    bool is_loose = call->dialect == ABI_OLD_CLANG && is_wide_integer(type);
    struct piece piece = take_stack(call, type->size, is_loose ? ABI_WORD : type->alignment);
    return call->lost_stack ? location_missing(VALUE_UNKNOWN_PLACE) : place(call, &piece, 1);
}

/** The size of the float that begins at `offset`: 0 if none does, and -1 if that is in doubt. */
static int float_at(const struct ctype *type, uint64_t offset)
{
    if (offset >= type->size)
        return 0;
    if (type->is_vector)
        return -1;
    if (type->kind == CTYPE_COMPLEX || type->kind == CTYPE_ARRAY)
        return type->target->size ? float_at(type->target, offset % type->target->size) : 0;
    if (type->kind != CTYPE_STRUCT)
        return type->kind == CTYPE_FLOAT && !offset ? (int)type->size : 0;
    /* Of members that overlap, LLVM keeps the most aligned, and then the largest. */
    const struct member *kept = NULL;
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];
        const struct ctype *own = member->type;
        if (!type->is_union && offset - member->bit_offset / 8 >= own->size)
            continue;
        if (!kept || own->alignment > kept->type->alignment ||
            (own->alignment == kept->type->alignment && own->size > kept->type->size))
            kept = member;
    }
    if (!kept)
        return 0;
    return kept->bit_size ? -1 : float_at(kept->type, offset - kept->bit_offset / 8);
}

/** The room that a word of floats has on the stack, or 0 if unknown. LLVM makes a pair a vector. */
static uint64_t float_slot(const struct ctype *type, uint64_t offset)
{
    if (type->kind == CTYPE_FLOAT || type->is_vector)
        return round_up(type->size, ABI_WORD);
    int first = float_at(type, offset), second = float_at(type, offset + sizeof(float));
    if (first == sizeof(double) || (first == sizeof(float) && !second))
        return ABI_WORD;
    return first == sizeof(float) && second == sizeof(float) ? 2 * ABI_WORD : 0;
}

/* Words that have no register left go on the stack one by one. */
static struct location word_by_word(struct abi_call *call, const struct ctype *type,
                                    const struct classes *classes)
{
    struct piece pieces[WORDS];
    size_t count = 0;
    for (int word = 0; word < WORDS; word++) {
        enum word_class class = classes->words[word];
        if (class != CLASS_INTEGER && class != CLASS_SSE)
            continue;
        struct piece *piece = &pieces[count++];
        *piece = word_piece(type, classes, word);
        if (class == CLASS_SSE && call->vectors < VECTOR_ARGUMENTS) {
            piece->reg = XMM0 + call->vectors++;
        } else if (class == CLASS_INTEGER && call->integers < COUNT(integer_arguments)) {
            piece->reg = integer_arguments[call->integers++];
        } else {
            uint64_t slot = class == CLASS_SSE ? float_slot(type, piece->at) : ABI_WORD;
            call->phantom_vectors -= class == CLASS_SSE;
            call->lost_stack |= !slot;
            piece->kind = PIECE_FRAME;
            piece->offset = take_stack(call, slot, slot).offset;
            count -= call->lost_stack;
        }
    }
    return place(call, pieces, count);
}

static struct location by_address(struct abi_call *call, const struct ctype *type)
{
    static const struct ctype pointer = {CTYPE_POINTER, .size = ABI_WORD, .alignment = ABI_WORD};
    struct location address = abi_next(call, &pointer);
    if (!address.count)
        return address;
    struct piece piece = address.pieces[0];
    piece.kind = piece.kind == PIECE_REGISTER ? PIECE_RELATIVE : PIECE_FRAME_POINTER;
    piece.size = type->size;
    return place(call, &piece, 1);
}

struct location abi_next(struct abi_call *call, const struct ctype *type)
{
    bool by_rust = is_rust(call->dialect);
    struct classes classes =
        by_rust ? classify_rust(type, call->dialect) : classify(type, call->dialect);
    enum word_class *words = classes.words;
    if (type->is_immovable || (by_rust && words[0] == CLASS_MEMORY))
        return by_address(call, type);
    if (words[0] == CLASS_UNKNOWN && type->is_vector && type->size > ABI_WORD) {
        call->lost_vectors = call->lost_stack = true;
        return location_missing(VALUE_UNKNOWN_PLACE);
    }
    if (words[0] == CLASS_UNKNOWN)
        return lose_track(call);
    if (words[0] == CLASS_MEMORY || words[0] == CLASS_X87)
        return on_stack(call, type);

    unsigned integers = (words[0] == CLASS_INTEGER) + (words[1] == CLASS_INTEGER);
    unsigned vectors = (words[0] == CLASS_SSE) + (words[1] == CLASS_SSE);
    if ((integers && call->lost_integers) || (vectors && call->lost_vectors)) {
        call->lost_integers |= integers;
        call->lost_vectors |= vectors;
        call->lost_stack = true;
        return location_missing(VALUE_UNKNOWN_PLACE);
    }
    unsigned left = COUNT(integer_arguments) - call->integers;
    /* Old clang does not count a __float128's register, and so splits what no longer fits. */
    bool is_uncounted = call->dialect == ABI_OLD_CLANG && is_quad_float(type);
    if (call->vectors + vectors > VECTOR_ARGUMENTS + (is_uncounted ? 0 : call->phantom_vectors))
        return by_rust && integers + vectors > 1 ? lose_track(call) : on_stack(call, type);
    call->phantom_vectors += is_uncounted;
    if (integers <= left || (by_rust && !is_wide_integer(type)))
        return word_by_word(call, type, &classes);
    if (by_rust)
        return lose_track(call);
    /* Old clang splits a 128-bit integer, and then goes on as if the last register were free. */
    if (call->dialect == ABI_OLD_CLANG &&
        (is_wide_integer(type) ? left == 1 : integers == 1 && call->has_phantom_register)) {
        call->has_phantom_register = is_wide_integer(type);
        return word_by_word(call, type, &classes);
    }
    return on_stack(call, type);
}

void abi_lose_stack(struct abi_call *call)
{
    call->lost_stack = true;
}

bool abi_knows_registers(const struct abi_call *call)
{
    return !call->lost_integers && !call->lost_vectors;
}

bool abi_knows_stack(const struct abi_call *call)
{
    return !call->lost_stack;
}

unsigned abi_argument_rank(unsigned reg)
{
    for (size_t i = 0; i < COUNT(integer_arguments); i++)
        if (integer_arguments[i] == reg)
            return i + 1;
    return reg >= XMM0 && reg < XMM0 + VECTOR_ARGUMENTS ? reg - XMM0 + 1 : 0;
}

int64_t abi_thread_offset(uint64_t offset, uint64_t block_size, uint64_t block_alignment)
{
    return (int64_t)(offset - round_up(block_size, block_alignment));
}

struct location abi_next_seen_on_stack(struct abi_call *call, const struct ctype *type)
{
    bool is_open =
        !is_rust(call->dialect) && !type->is_immovable && classify(type, call->dialect).is_askew;
    return is_open ? on_stack(call, type) : abi_next(call, type);
}
