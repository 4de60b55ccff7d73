/* DWARF expressions, run on formulas in place of numbers so that they can be compiled. */
#include "debuginfo/debug.h"
#include "debuginfo/stack.h"

enum {
    STACK_MAX = 16,
    OPS_MAX = 64,   /* in one piece */
    COPIES_MAX = 6, /* of stack entries, each of which can double a formula */
};

struct machine {
    const struct expression_context *context;
    const struct formula *stack[STACK_MAX];
    size_t depth, copies;
    bool failed;
};

static const struct formula zero = {.kind = FORMULA_CONSTANT};

static const struct formula *make(struct machine *machine, struct formula formula)
{
    return arena_copy(machine->context->arena, &formula, sizeof formula);
}

static const struct formula *constant(struct machine *machine, uint64_t number)
{
    return make(machine, (struct formula){FORMULA_CONSTANT, .number = (int64_t)number});
}

static const struct formula *compute(struct machine *machine, const struct formula *a,
                                     enum operation operation, const struct formula *b)
{
    if (b->kind == FORMULA_CONSTANT && a->kind == FORMULA_CONSTANT)
        return constant(machine, operation_apply(operation, a->number, b->number));
    if (b->kind == FORMULA_CONSTANT && operation == OPERATION_SUBTRACT)
        return compute(machine, a, OPERATION_ADD, constant(machine, -(uint64_t)b->number));
    if (b->kind == FORMULA_CONSTANT && operation == OPERATION_ADD) {
        if (!b->number)
            return a;
        if (a->kind == FORMULA_COMPUTE && a->operation == OPERATION_ADD &&
            a->b->kind == FORMULA_CONSTANT)
            return compute(machine, a->a, OPERATION_ADD, compute(machine, a->b, OPERATION_ADD, b));
    }
    return make(machine, (struct formula){FORMULA_COMPUTE, operation, .a = a, .b = b});
}

static const struct formula *plus(struct machine *machine, const struct formula *a, uint64_t number)
{
    machine->failed |= !a;
    return compute(machine, a ?: &zero, OPERATION_ADD, constant(machine, number));
}

static const struct formula *register_value(struct machine *machine, uint64_t reg)
{
    const struct expression_context *context = machine->context;
    machine->failed |= reg > UINT16_MAX;
    if (context->has_anchor && (int64_t)reg == context->anchor)
        return plus(machine, context->frame_address, -(uint64_t)context->anchor_offset);
    return make(machine, (struct formula){FORMULA_REGISTER, .number = (int64_t)reg});
}

static void push(struct machine *machine, const struct formula *formula)
{
    if (!formula || machine->depth == STACK_MAX)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = formula;
}

static const struct formula *pop(struct machine *machine)
{
    machine->failed |= !machine->depth;
    return machine->depth ? machine->stack[--machine->depth] : &zero;
}

static void pick(struct machine *machine, uint64_t index)
{
    bool is_allowed = index < machine->depth && machine->copies++ < COPIES_MAX;
    push(machine, is_allowed ? machine->stack[machine->depth - 1 - index] : NULL);
}

static bool names_register(const Dwarf_Op *op, uint64_t *reg)
{
    *reg = op->atom == DW_OP_regx ? op->number : op->atom - (uint64_t)DW_OP_reg0;
    return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static const struct formula *entry_value(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Attribute inner;
    Dwarf_Op *ops;
    size_t count;
    uint64_t reg;
    if (!machine->context->is_at_entry ||
        dwarf_getlocation_attr(machine->context->attribute, op, &inner) ||
        dwarf_getlocation(&inner, &ops, &count) || count != 1 || !names_register(ops, &reg))
        return NULL;
    return register_value(machine, reg);
}

static const struct formula *module_address(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Attribute indexed;
    Dwarf_Addr address = op->number;
    if (op->atom != DW_OP_addr &&
        (dwarf_getlocation_attr(machine->context->attribute, op, &indexed) ||
         dwarf_formaddr(&indexed, &address)))
        return NULL;
    /* What the linker dropped is left at 0. */
    return address
               ? make(machine, (struct formula){FORMULA_MODULE_ADDRESS, .number = (int64_t)address})
               : NULL;
}

static bool run_binary(struct machine *machine, uint8_t atom)
{
    static const uint8_t atoms[] = {
        [OPERATION_ADD] = DW_OP_plus,
        [OPERATION_SUBTRACT] = DW_OP_minus,
        [OPERATION_MULTIPLY] = DW_OP_mul,
        [OPERATION_AND] = DW_OP_and,
        [OPERATION_OR] = DW_OP_or,
        [OPERATION_XOR] = DW_OP_xor,
        [OPERATION_SHIFT_LEFT] = DW_OP_shl,
        [OPERATION_SHIFT_RIGHT] = DW_OP_shr,
        [OPERATION_SHIFT_RIGHT_SIGNED] = DW_OP_shra,
    };
    const uint8_t *found = memchr(atoms, atom, sizeof atoms);
    if (found) {
        const struct formula *b = pop(machine), *a = pop(machine);
        push(machine, compute(machine, a, found - atoms, b));
    }
    return found;
}

/** What an operation that needs nothing from the stack leaves on it; NULL if it is not known. */
static const struct formula *operand_of(struct machine *machine, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return constant(machine, op->atom - DW_OP_lit0);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return constant(machine, op->number);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return plus(machine, register_value(machine, op->atom - DW_OP_breg0), op->number);
    switch (op->atom) {
    case DW_OP_bregx:
        return plus(machine, register_value(machine, op->number), op->number2);
    case DW_OP_fbreg:
        return plus(machine, machine->context->frame_base, op->number);
    case DW_OP_call_frame_cfa:
        return machine->context->frame_address;
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return module_address(machine, op);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(machine, op);
    default:
        return NULL;
    }
}

static void run_op(struct machine *machine, const Dwarf_Op *op)
{
    const struct formula *top, *next;
    switch (op->atom) {
    case DW_OP_plus_uconst:
        push(machine, plus(machine, pop(machine), op->number));
        break;
    case DW_OP_neg:
        push(machine, compute(machine, &zero, OPERATION_SUBTRACT, pop(machine)));
        break;
    case DW_OP_not:
        push(machine, compute(machine, pop(machine), OPERATION_XOR, constant(machine, UINT64_MAX)));
        break;
    case DW_OP_deref:
    case DW_OP_deref_size: {
        uint64_t size = op->atom == DW_OP_deref ? WORD : op->number;
        machine->failed |= !size || size > WORD;
        push(machine, make(machine, (struct formula){FORMULA_LOAD, .number = (int64_t)size,
                                                     .a = pop(machine)}));
        break;
    }
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        pick(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over);
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        top = pop(machine);
        next = pop(machine);
        push(machine, top);
        push(machine, next);
        break;
    default:
        if (op->atom != DW_OP_nop && !run_binary(machine, op->atom))
            push(machine, operand_of(machine, op));
    }
}

const struct formula *expression_formula(const struct expression_context *context,
                                         const Dwarf_Op *ops, size_t count)
{
    struct machine machine = {context, .failed = count > OPS_MAX};
    uint64_t reg;
    if (count == 1 && names_register(ops, &reg))
        push(&machine, register_value(&machine, reg));
    else
        for (size_t i = 0; i < count && !machine.failed; i++)
            run_op(&machine, &ops[i]);
    const struct formula *formula = pop(&machine);
    return machine.failed ? NULL : formula;
}

bool formula_is_relative(const struct formula *formula, int64_t *reg, int64_t *offset)
{
    bool has_offset = formula->kind == FORMULA_COMPUTE && formula->operation == OPERATION_ADD &&
                      formula->b->kind == FORMULA_CONSTANT;
    const struct formula *base = has_offset ? formula->a : formula;
    *reg = base->number;
    *offset = has_offset ? formula->b->number : 0;
    return base->kind == FORMULA_REGISTER;
}

/* Both of these give the plainest kind of piece, which can be compared with the convention's. */

static void place_in_memory(const struct formula *address, struct piece *piece)
{
    int64_t reg, offset;
    if (formula_is_relative(address, &reg, &offset)) {
        piece->kind = reg == REGISTER_FRAME_ADDRESS ? PIECE_FRAME : PIECE_RELATIVE;
        piece->reg = reg == REGISTER_FRAME_ADDRESS ? 0 : reg;
        piece->offset = offset;
    } else if (address->kind == FORMULA_LOAD && address->number == WORD &&
               formula_is_relative(address->a, &reg, &offset) && reg == REGISTER_FRAME_ADDRESS) {
        piece->kind = PIECE_FRAME_POINTER;
        piece->offset = offset;
    } else {
        piece->kind = PIECE_MEMORY;
        piece->formula = address;
    }
}

static void place_as_value(const struct formula *value, struct piece *piece)
{
    if (value->kind == FORMULA_REGISTER && value->number != REGISTER_FRAME_ADDRESS) {
        piece->kind = PIECE_REGISTER;
        piece->reg = value->number;
    } else if (value->kind == FORMULA_LOAD && (uint64_t)value->number >= piece->size) {
        place_in_memory(value->a, piece);
    } else {
        piece->kind = PIECE_VALUE;
        piece->formula = value;
    }
}

static bool says_it_is_gone(const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i].atom == DW_OP_GNU_parameter_ref || ops[i].atom == DW_OP_implicit_pointer ||
            ops[i].atom == DW_OP_GNU_implicit_pointer || ops[i].atom == DW_OP_entry_value ||
            ops[i].atom == DW_OP_GNU_entry_value)
            return true;
    return !count;
}

static bool read_piece(const struct expression_context *context, const Dwarf_Op *ops, size_t count,
                       struct piece *piece)
{
    uint64_t reg;
    Dwarf_Block block;
    if (count == 1 && names_register(ops, &reg)) {
        piece->reg = reg;
        return reg <= UINT16_MAX;
    }
    if (count == 1 && ops->atom == DW_OP_implicit_value) {
        if (dwarf_getlocation_implicit_value(context->attribute, ops, &block))
            return false;
        piece->kind = PIECE_BYTES;
        piece->bytes = block.data;
        piece->size = block.length < piece->size ? block.length : piece->size;
        return true;
    }
    bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;
    const struct formula *formula = expression_formula(context, ops, count - is_value);
    if (formula)
        (is_value ? place_as_value : place_in_memory)(formula, piece);
    return formula;
}

struct location expression_location(const struct expression_context *context, const Dwarf_Op *ops,
                                    size_t count, uint64_t size)
{
    struct piece *pieces = ARENA_NEW(context->arena, struct piece, count);
    struct location location = {pieces, 0, VALUE_OPTIMISED_OUT};
    uint64_t bits = 0;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && ops[end].atom != DW_OP_piece && ops[end].atom != DW_OP_bit_piece)
            end++;
        bool in_bits = end < count && ops[end].atom == DW_OP_bit_piece;
        uint64_t width = end == count ? 8 * size : in_bits ? ops[end].number : 8 * ops[end].number;
        struct piece piece = {PIECE_REGISTER, bits / 8, .size = width / 8};
        bool is_whole_bytes = !(bits % 8) && !(width % 8) && !(in_bits && ops[end].number2);
        if (is_whole_bytes && read_piece(context, ops + start, end - start, &piece))
            pieces[location.count++] = piece;
        else if (!says_it_is_gone(ops + start, end - start))
            location.missing = VALUE_UNKNOWN_PLACE;
        bits += width;
    }
    return location;
}
