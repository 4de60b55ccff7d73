#include "capture/capture.h"

#include "arch/abi.h"
#include "base/map.h"
#include "capture/readings.h"
#include "debuginfo/image.h"
#include "tracee/unwind.h"

enum {
    FIRST_STRING_READ = 512 /* most strings end within this, whatever --string-size allows */
};

struct request {
    uint32_t read, piece;
    remote_addr from;
    uint32_t size;
};

/** Reads that lie in one page stand or fall together, so they are fetched as one piece. */
struct batch {
    VEC(struct memory_piece) pieces;
    VEC(struct request) requests;
    struct buffer bytes;
};

struct errno_place {
    bool is_known;
    uint64_t offset;
};

struct capture {
    struct buffer raw, values;
    VEC(struct reading) readings;
    struct batch batch;
    struct map errno_places; /* by layout generation */
    struct unwinder *unwinder;
};

/** One run of one phase. */
struct run {
    struct capture *capture;
    const struct plan *plan;
    const struct phase *phase;
    const struct scene *scene;
    struct reading *readings;
    struct cursor saved;
};

struct capture *capture_new(void)
{
    struct capture *capture = NEW(struct capture);
    capture->unwinder = unwinder_new();
    return capture;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    buffer_free(&capture->raw);
    buffer_free(&capture->values);
    vec_free(&capture->readings);
    vec_free(&capture->batch.pieces);
    vec_free(&capture->batch.requests);
    buffer_free(&capture->batch.bytes);
    map_foreach(entry, &capture->errno_places)
        free(entry->value);
    map_free(&capture->errno_places);
    unwinder_free(capture->unwinder);
    free(capture);
}

void capture_forget(struct capture *capture, uint64_t layout_generation)
{
    free(map_remove(&capture->errno_places, layout_generation));
    unwinder_forget(capture->unwinder, layout_generation);
}

/* glibc, musl and static programs each keep errno elsewhere, but all have this function. */
static struct errno_place find_errno(const struct scene *scene)
{
    struct errno_place place = {0};
    vec_foreach(module, &scene->layout->modules) {
        file_addr function = image_lookup(module->image, "__errno_location");
        struct thread_variable variable;
        uint64_t word = 0;
        if (!function ||
            !abi_thread_variable(image_bytes_at(module->image, function), function, &variable))
            continue;
        if (variable.slot &&
            (!memory_read(scene->memory, module->bias + variable.slot, &word, sizeof word) ||
             !word))
            continue;
        place = (struct errno_place){true, variable.offset + word};
    }
    return place;
}

bool capture_link(struct capture *capture, const struct plan *plan, const struct scene *scene,
                  size_t index, uint64_t *out)
{
    const struct link *link = &plan->links[index];
    if (link->kind == LINK_GLOBAL) {
        vec_foreach(module, &scene->layout->modules) {
            *out = module->bias + link->address;
            if (image_is_same_file(module->image, link->image))
                return true;
        }
        return false;
    }
    struct errno_place *place = map_get(&capture->errno_places, scene->layout->generation);
    if (!place) {
        place = NEW(struct errno_place);
        map_put(&capture->errno_places, scene->layout->generation, place);
    }
    if (!place->is_known) /* libc may not have been relocated the last time */
        *place = find_errno(scene);
    *out = place->offset;
    return place->is_known;
}

static uint8_t *room_of(const struct run *run, const struct read *read)
{
    return run->capture->raw.items + read->at;
}

static struct reading word_reading(const struct run *run, const struct read *read, uint64_t word)
{
    return (struct reading){memcpy(room_of(run, read), &word, sizeof word), read->size, VALUE_OK};
}

static struct reading no_reading(enum value_status why)
{
    return (struct reading){.status = why};
}

static enum value_status operands_status(const struct reading *readings, const struct read *read)
{
    if (!slice_is_got(readings, read->a))
        return readings[read->a.read].status ?: VALUE_UNREADABLE;
    if (!slice_is_got(readings, read->b))
        return readings[read->b.read].status ?: VALUE_UNREADABLE;
    if (read_touches_memory(read) && !slice_number(readings, read->a))
        return VALUE_NULL_POINTER;
    return VALUE_OK;
}

static struct reading restore(struct run *run, const struct read *read)
{
    enum value_status status = cursor_byte(&run->saved);
    struct bytes data = cursor_bytes(&run->saved, status ? 0 : read->size);
    return (struct reading){data.data, data.len, status};
}

/** For a read that needs nothing of the thread. */
static struct reading derive(struct run *run, const struct read *read)
{
    const struct reading *readings = run->readings;
    uint64_t word = read->number;
    if (read->kind == READ_SAVED)
        return restore(run, read);
    enum value_status status = operands_status(readings, read);
    if (status)
        return no_reading(status);
    if (read->kind == READ_JOIN) {
        uint8_t *room = room_of(run, read);
        memcpy(room, slice_data(readings, read->a), read->a.size);
        memcpy(room + read->a.size, slice_data(readings, read->b), read->b.size);
        return (struct reading){room, read->size, VALUE_OK};
    }
    if (read->kind == READ_COMPUTE)
        word = operation_apply(read->operation, slice_number(readings, read->a),
                               slice_number(readings, read->b));
    else if (read->kind == READ_MODULE_ADDRESS)
        word += run->scene->bias;
    else if (read->kind == READ_LINKED_ADDRESS &&
             !capture_link(run->capture, run->plan, run->scene, read->number, &word))
        return no_reading(VALUE_NOT_LOADED);
    return word_reading(run, read, word);
}

static struct reading read_thread(struct run *run, struct scene *scene, const struct read *read)
{
    if (read->kind == READ_THREAD_POINTER)
        return word_reading(run, read, arch_thread_pointer(&scene->regs));
    if (read->kind != READ_REGISTER)
        return derive(run, read);
    const struct fpregs *fpregs = NULL;
    if (abi_register_is_float(read->number) && !(fpregs = scene_fpregs(scene)))
        return no_reading(VALUE_UNREADABLE);
    abi_read_register(&scene->regs, fpregs, read->number, room_of(run, read), read->size);
    return (struct reading){room_of(run, read), read->size, VALUE_OK};
}

static uint32_t first_size(const struct reading *readings, const struct read *read,
                           remote_addr from)
{
    if (read->kind == READ_COUNTED) {
        uint64_t count = slice_count(readings, read->b);
        return count < read->size / read->stride ? count * read->stride : read->size;
    }
    if (read->kind != READ_STRING)
        return read->size;
    uint32_t in_page = ARCH_PAGE_SIZE - from % ARCH_PAGE_SIZE;
    uint32_t size = read->size < FIRST_STRING_READ ? read->size : FIRST_STRING_READ;
    return size < in_page ? size : in_page;
}

static void batch_add(struct batch *batch, uint32_t read, remote_addr from, uint32_t size)
{
    size_t index = 0;
    for (; index < batch->pieces.len; index++) {
        struct memory_piece *piece = &batch->pieces.items[index];
        remote_addr start = from < piece->from ? from : piece->from;
        remote_addr end =
            from + size > piece->from + piece->size ? from + size : piece->from + piece->size;
        if (start / ARCH_PAGE_SIZE == (end - 1) / ARCH_PAGE_SIZE) {
            *piece = (struct memory_piece){start, .size = end - start};
            break;
        }
    }
    if (index == batch->pieces.len)
        vec_push(&batch->pieces, (struct memory_piece){from, .size = size});
    vec_push(&batch->requests, (struct request){read, index, from, size});
}

static void batch_fetch(struct batch *batch, const struct memory *memory)
{
    size_t total = 0;
    vec_foreach(piece, &batch->pieces)
        total += piece->size;
    vec_reserve(&batch->bytes, total);
    total = 0;
    vec_foreach(piece, &batch->pieces) {
        piece->into = batch->bytes.items + total;
        total += piece->size;
    }
    if (total)
        memory_read_pieces(memory, batch->pieces.items, batch->pieces.len);
}

static uint32_t finish_string(const struct memory *memory, remote_addr from, uint8_t *room,
                              uint32_t got, uint32_t most)
{
    for (uint32_t last = got; last && got < most && !memchr(room + got - last, 0, last);
         got += last) {
        uint32_t in_page = ARCH_PAGE_SIZE - (from + got) % ARCH_PAGE_SIZE;
        last = memory_read_some(memory, from + got, room + got,
                                most - got < in_page ? most - got : in_page);
    }
    return got;
}

static void read_round(struct run *run, uint32_t round)
{
    struct batch *batch = &run->capture->batch;
    const struct read *reads = run->phase->reads;
    batch->pieces.len = batch->requests.len = 0;
    for (uint32_t i = 0; i < run->phase->read_count; i++) {
        if (reads[i].round != round || !read_touches_memory(&reads[i]))
            continue;
        run->readings[i] = no_reading(operands_status(run->readings, &reads[i]));
        if (run->readings[i].status)
            continue;
        remote_addr from = slice_number(run->readings, reads[i].a) + reads[i].number;
        uint32_t size = first_size(run->readings, &reads[i], from);
        if (from + size > from)
            batch_add(batch, i, from, size);
    }
    batch_fetch(batch, run->scene->memory);
    vec_foreach(request, &batch->requests) {
        const struct memory_piece *piece = &batch->pieces.items[request->piece];
        const struct read *read = &reads[request->read];
        size_t skipped = request->from - piece->from;
        size_t got = piece->got > skipped ? piece->got - skipped : 0;
        got = got < request->size ? got : request->size;
        uint8_t *room = memcpy(room_of(run, read), (uint8_t *)piece->into + skipped, got);
        if (read->kind == READ_STRING)
            got = finish_string(run->scene->memory, request->from, room, got, read->size);
        run->readings[request->read] = (struct reading){room, got, VALUE_UNREADABLE};
    }
}

static void read_live(struct run *run, struct scene *scene)
{
    const struct phase *phase = run->phase;
    for (uint32_t round = 0; round <= phase->rounds; round++) {
        if (round)
            read_round(run, round);
        for (size_t i = 0; i < phase->read_count; i++)
            if (phase->reads[i].round == round && !read_touches_memory(&phase->reads[i]))
                run->readings[i] = read_thread(run, scene, &phase->reads[i]);
    }
}

/* A call that has moved between threads can find what an older one left, and read through that. */
static struct reading as_logged(struct reading saved, struct bytes logged)
{
    bool differs = logged.len && saved.got && memcmp(saved.data, logged.data, saved.got) != 0;
    return differs ? no_reading(VALUE_UNREADABLE) : saved;
}

static inline void read_logged(struct run *run, const struct bytes *inputs)
{
    for (size_t i = 0; i < run->phase->read_count; i++) {
        const struct read *read = &run->phase->reads[i];
        struct reading *reading = &run->readings[i];
        bool is_memory = read_touches_memory(read);
        enum value_status status = is_memory ? operands_status(run->readings, read) : VALUE_OK;
        if (status)
            *reading = no_reading(status);
        else if (is_memory || read->kind == READ_REGISTER || read->kind == READ_THREAD_POINTER)
            *reading = (struct reading){inputs[i].data, inputs[i].len, VALUE_UNREADABLE};
        else if (read->kind == READ_SAVED)
            *reading = as_logged(restore(run, read), inputs[i]);
        else
            *reading = derive(run, read);
    }
}

static inline struct run run_start(struct capture *capture, const struct plan *plan,
                                   const struct phase *phase, const struct scene *scene,
                                   struct bytes saved)
{
    vec_reserve(&capture->raw, phase->raw_size);
    vec_reserve(&capture->readings, phase->read_count);
    return (struct run){capture, plan, phase, scene, capture->readings.items, cursor_over(saved)};
}

static inline void run_finish(const struct run *run, struct event *event)
{
    struct buffer *values = &run->capture->values;
    values->len = 0;
    phase_put_values(run->phase, run->readings, run->scene->layout, values);
    event->values = buffer_bytes(values);
}

static inline void save_for_exit(const struct run *run, struct buffer *saved)
{
    const struct phase *exit = &run->plan->exit;
    for (size_t i = 0; i < exit->read_count; i++) {
        if (exit->reads[i].kind != READ_SAVED)
            continue;
        struct slice slice = exit->reads[i].a;
        if (slice_is_got(run->readings, slice))
            value_put_number(saved, slice_data(run->readings, slice), slice.size);
        else
            value_put_status(saved, run->readings[slice.read].status ?: VALUE_UNREADABLE);
    }
}

void capture_entry(struct capture *capture, const struct plan *plan, struct scene *scene,
                   struct buffer *saved, struct event *event)
{
    struct run run = run_start(capture, plan, &plan->entry, scene, (struct bytes){0});
    read_live(&run, scene);
    save_for_exit(&run, saved);
    run_finish(&run, event);
    if (plan->backtrace)
        event->frames = unwinder_backtrace(capture->unwinder, scene, plan->enclosing,
                                           plan->enclosing_count, &event->frame_count);
}

void capture_exit(struct capture *capture, const struct plan *plan, struct scene *scene,
                  struct bytes saved, struct event *event)
{
    struct run run = run_start(capture, plan, &plan->exit, scene, saved);
    read_live(&run, scene);
    run_finish(&run, event);
}

void capture_entry_logged(struct capture *capture, const struct plan *plan,
                          const struct scene *scene, const struct bytes *inputs,
                          struct buffer *saved, struct event *event)
{
    struct run run = run_start(capture, plan, &plan->entry, scene, (struct bytes){0});
    read_logged(&run, inputs);
    save_for_exit(&run, saved);
    run_finish(&run, event);
}

void capture_exit_logged(struct capture *capture, const struct plan *plan,
                         const struct scene *scene, const struct bytes *inputs, struct bytes saved,
                         struct event *event)
{
    struct run run = run_start(capture, plan, &plan->exit, scene, saved);
    read_logged(&run, inputs);
    run_finish(&run, event);
}
