/* Encoding instructions, and a whole stub around its taps. */
#include "arch/x86_64/jump_emit.h"

void x86_emit_number(struct emitter *emitter, uint64_t number, size_t size)
{
    buffer_add(emitter->out, &number, size);
}

static void emit_opcode(struct emitter *emitter, unsigned opcode, unsigned reg, unsigned base)
{
    uint8_t rex = (opcode & OP_NARROW ? 0 : 8) | (reg >> 3) << 2 | base >> 3;
    if (rex)
        buffer_add_byte(emitter->out, 0x40 | rex);
    if (opcode & 0xff00)
        buffer_add_byte(emitter->out, opcode >> 8);
    buffer_add_byte(emitter->out, opcode);
}

void x86_emit_memory(struct emitter *emitter, unsigned opcode, unsigned reg, enum x86_register base,
                     int32_t offset)
{
    bool is_near = offset == (int8_t)offset;
    emit_opcode(emitter, opcode, reg, base);
    buffer_add_byte(emitter->out, (is_near ? 0x40 : 0x80) | (reg & 7) << 3 | (base & 7));
    if (base == RSP)
        buffer_add_byte(emitter->out, 0x24);
    x86_emit_number(emitter, offset, is_near ? 1 : 4);
}

void x86_emit_ring(struct emitter *emitter, unsigned opcode, unsigned reg, int32_t field)
{
    EMIT(emitter, "\x65");
    emit_opcode(emitter, opcode, reg, 0);
    buffer_add(emitter->out, (uint8_t[]){(reg & 7) << 3 | 4, 0x25}, 2);
    x86_emit_number(emitter, field - RING_TAG, 4);
}

void x86_emit_move(struct emitter *emitter, enum x86_register to, enum x86_register from)
{
    if (to == from)
        return;
    emit_opcode(emitter, OP_LOAD, to, from);
    buffer_add_byte(emitter->out, 0xc0 | (to & 7) << 3 | (from & 7));
}

void x86_emit_constant(struct emitter *emitter, enum x86_register reg, uint64_t number)
{
    emit_opcode(emitter, 0xb8 | (reg & 7), 0, reg);
    x86_emit_number(emitter, number, 8);
}

static void emit_jump_opcode(struct emitter *emitter, enum x86_condition condition)
{
    if (condition == ALWAYS)
        EMIT(emitter, "\xe9");
    else
        buffer_add(emitter->out, (uint8_t[]){0x0f, 0x80 | condition}, 2);
}

static void emit_distance(struct emitter *emitter, remote_addr target)
{
    int64_t distance = (int64_t)(target - (emitter->request->at + emitter->out->len + 4));
    emitter->out_of_reach |= distance != (int32_t)distance;
    x86_emit_number(emitter, distance, 4);
}

void x86_emit_jump(struct emitter *emitter, enum x86_condition condition, struct label *to)
{
    emit_jump_opcode(emitter, condition);
    if (to->at) {
        emit_distance(emitter, emitter->request->at + to->at);
        return;
    }
    x86_emit_number(emitter, to->waiting, 4);
    to->waiting = emitter->out->len;
}

void x86_place_label(struct emitter *emitter, struct label *label)
{
    label->at = emitter->out->len;
    for (uint32_t end = label->waiting, before; end; end = before) {
        uint8_t *field = emitter->out->items + end - 4;
        memcpy(&before, field, 4);
        memcpy(field, &(uint32_t){label->at - end}, 4);
    }
}

void x86_emit_arena(struct emitter *emitter, unsigned opcode, unsigned reg, size_t field)
{
    emit_opcode(emitter, opcode, reg, 0);
    buffer_add_byte(emitter->out, (reg & 7) << 3 | 5);
    emit_distance(emitter, emitter->request->arena + field);
}

void x86_emit_call(struct emitter *emitter, const uint8_t *routine)
{
    EMIT(emitter, "\xe8");
    emit_distance(emitter, emitter->request->arena + x86_routine_offset(routine));
}

void x86_station(struct emitter *emitter, enum frame_state state)
{
    emitter->here.state = state;
    emitter->here.offset = emitter->out->len;
    if (emitter->stations.len && vec_last(&emitter->stations).offset == emitter->here.offset)
        emitter->stations.len--;
    vec_push(&emitter->stations, emitter->here);
}

void x86_set_wide(struct emitter *emitter, bool is_wide)
{
    if (is_wide == (emitter->here.state == STATE_WIDE))
        return;
    x86_emit_call(emitter, is_wide ? x86_widen : x86_narrow);
    x86_station(emitter, is_wide ? STATE_WIDE : STATE_NARROW);
}

static void stand_at(struct emitter *emitter, remote_addr pc)
{
    int64_t offset = (int64_t)(pc - emitter->request->window.code.start);
    emitter->out_of_reach |= offset != (int32_t)offset;
    emitter->here = (struct station){.pc = (int32_t)offset, .tap = TAP_KINDS};
}

static void emit_perch(struct emitter *emitter)
{
    emitter->here.tap = TAP_PERCH;
    x86_station(emitter, STATE_CLEAN);
    EMIT(emitter, "\x90");
    emitter->here.passed = TAP_PERCH + 1;
}

/* Sets `goes_on` if control can reach the end of the copy. */
static struct error *emit_instruction(struct emitter *emitter, struct bytes code, remote_addr pc,
                                      const struct instruction *what, bool *goes_on)
{
    x86_station(emitter, STATE_CLEAN);
    *goes_on = what->flow == FLOW_NEXT || what->flow == FLOW_BRANCH;
    if (what->flow == FLOW_BRANCH) {
        const uint8_t *opcode = code.data + what->opcode_at;
        emit_jump_opcode(emitter, opcode[opcode[0] == 0x0f] & 0xf);
        emit_distance(emitter, what->target);
        return NULL;
    }
    struct step_plan plan;
    size_t start = emitter->out->len;
    TRY(arch_plan_step(code, pc, emitter->request->at + start, &plan));
    for (size_t i = 1; i < plan.station_count; i++) {
        const struct step_station *step = &plan.stations[i];
        if (step->done) {
            plan.size = step->offset;
            break;
        }
        struct station station = emitter->here;
        station.offset = start + step->offset;
        station.pushed = step->pushed / 8;
        vec_push(&emitter->stations, station);
    }
    buffer_add(emitter->out, plan.code, plan.size);
    return NULL;
}

static struct error *emit_code(struct emitter *emitter, struct tap_labels *labels)
{
    const struct stub_request *request = emitter->request;
    struct instruction what;
    size_t tap = 0;
    bool goes_on = false;
    for (remote_addr pc = request->window.code.start; pc < request->window.code.end;
         pc += what.length) {
        struct bytes code = bytes_from(request->code, pc - request->window.code.start);
        if (!arch_decode(code, pc, &what))
            return error_new("its instruction cannot be decoded");
        stand_at(emitter, pc);
        emit_perch(emitter);
        for (; tap < request->tap_count && request->taps[tap].address == pc; tap++)
            x86_emit_tap(emitter, &request->taps[tap], &labels[tap]);
        emitter->here.tap = TAP_KINDS;
        TRY(emit_instruction(emitter, code, pc, &what, &goes_on));
    }
    if (goes_on) {
        stand_at(emitter, request->window.code.end);
        x86_station(emitter, STATE_CLEAN);
        emit_jump_opcode(emitter, ALWAYS);
        emit_distance(emitter, request->window.code.end);
    }
    for (size_t i = 0; i < request->tap_count; i++)
        x86_emit_tap_detours(emitter, &request->taps[i], &labels[i]);
    return NULL;
}

static void pad(struct buffer *out, size_t alignment)
{
    size_t missing = -out->len % alignment;
    memset(buffer_extend(out, missing), ARCH_TRAP, missing);
}

struct error *arch_stub_emit(const struct stub_request *request, struct buffer *out)
{
    _Static_assert(sizeof(struct stub_header) <= STUB_ALIGNMENT, "the code follows it");
    struct emitter emitter = {request, out, .stations = {0}};
    AUTO_FREE struct tap_labels *labels = xcalloc(request->tap_count + 1, sizeof *labels);
    out->len = 0;
    memset(buffer_extend(out, STUB_ALIGNMENT), 0, STUB_ALIGNMENT);
    struct error *err = emit_code(&emitter, labels);

    pad(out, sizeof(struct station));
    struct stub_header header = {
        .stations_at = out->len, .station_count = emitter.stations.len, .window = request->window};
    buffer_add(out, emitter.stations.items, emitter.stations.len * sizeof(struct station));
    vec_free(&emitter.stations);
    pad(out, STUB_ALIGNMENT);
    header.size = out->len;
    memcpy(out->items, &header, sizeof header);
    if (!err && out->len > STUB_MAX_SIZE)
        return error_new("its spec makes too much code for a stub");
    if (!err && emitter.out_of_reach)
        return error_new("no memory for a stub is within a jump's reach");
    return err;
}
