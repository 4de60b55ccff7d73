#include "session/order.h"

#include "base/clock.h"
#include "base/say.h"
#include "formats/store/folder.h"
#include "session/complete.h"
#include "session/execute.h"
#include "session/foresight.h"
#include "session/status.h"

/* How long --status waits for a new session to get its name. */
#define NAME_PATIENCE SECOND

enum stage {
    STAGE_RESOLVING, /* which base it means */
    STAGE_PREPARING, /* trying the base, and unpacking debug information */
    STAGE_WRITING,   /* it has been carried out */
};

struct order {
    struct tracer *tracer;
    const struct command *command;
    enum stage stage;
    ticket awaited;

    /* The forerunner's, until `awaited` is done. */
    char *base;
    bool tries_base;
    struct error *refusal;
    struct unpackings unpackings;

    struct recording *recording;
    uint64_t executed_at;
};

static void resolve_job(void *context)
{
    struct order *order = context;
    order->base = base_resolve(order->command->base);
}

struct order *order_new(struct tracer *tracer, const struct command *command)
{
    struct order *order = NEW(struct order);
    *order = (struct order){tracer, .command = command};
    tracer->order_count++;
    const char *base = command->base ? command->base : tracer->recordings.items[0]->archive.base;
    if (tracer_find_recording(tracer, base))
        order->base = xstrdup(base);
    else
        order->awaited = worker_add(tracer->forerunner, resolve_job, order, 0);
    return order;
}

/* Even a base that will be written only later is tried now, while the user is there to hear. */
static bool will_need_base(const struct command *command, const struct recording *recording)
{
    if (!recording)
        return command_creates_base(command);
    return command->session == SESSION_START || command->session == SESSION_ROTATE ||
           command->snapshot || (recording->ring && !optional_or(command->ring, 1));
}

static void prepare_job(void *context)
{
    struct order *order = context;
    if (order->tries_base)
        order->refusal = folder_try(order->base);
    vec_foreach(unpacking, &order->unpackings)
        unpacking_run(*unpacking);
}

static void prepare(struct order *order)
{
    struct tracer *tracer = order->tracer;
    const struct recording *recording = tracer_find_recording(tracer, order->base);
    order->stage = STAGE_PREPARING;
    if (tracer_is_done(tracer))
        return;
    order->tries_base = will_need_base(order->command, recording);
    foresee_unpackings(&tracer->targets, order->command, &order->unpackings);
    if (order->tries_base || order->unpackings.len)
        order->awaited = worker_add(tracer->forerunner, prepare_job, order, 0);
}

static struct error *execute(struct order *order)
{
    const struct command *command = order->command;
    vec_foreach(unpacking, &order->unpackings)
        unpacking_finish(*unpacking);
    vec_free(&order->unpackings);
    TRY(TAKE(order->refusal));
    TRY(tracer_execute(order->tracer, command, order->base, &order->recording));

    order->stage = STAGE_WRITING;
    order->executed_at = clock_now();
    bool writes =
        order->tries_base || command->session || command->ring.given || command->keep.given;
    order->awaited = writes && !command->detach ? worker_last(order->recording->archive.worker) : 0;
    order->recording->awaiting += order->awaited != 0;
    return NULL;
}

static bool awaits_names(const struct order *order)
{
    const struct command *command = order->command;
    if (!command->status || command->detach || clock_now() > order->executed_at + NAME_PATIENCE)
        return false;
    vec_foreach(recording, &order->tracer->recordings)
        if (archive_is_placing(&(*recording)->archive))
            return true;
    return false;
}

static void status_answer(const struct order *order, struct buffer *out)
{
    struct tracer *tracer = order->tracer;
    tracer_tell_mishaps(tracer);
    vec_foreach(each, &tracer->recordings)
        if ((*each)->store)
            store_flush((*each)->store);
    if (order->command->json)
        status_write_json(tracer, order->recording, out);
    else
        status_write_text(tracer, out);
}

static struct error *answer(const struct order *order, struct buffer *out)
{
    const struct command *command = order->command;
    struct tracer *tracer = order->tracer;
    struct error *err = NULL;
    if (order->awaited) {
        order->recording->awaiting--;
        struct mishaps mishaps = recording_take_mishaps(order->recording);
        err = error_first(mishaps.placing, mishaps.closing);
    }
    if (command->status)
        status_answer(order, out);
    if (command->complete_function)
        complete_function(&tracer->targets, command->complete_function, out);
    if (command->complete_item)
        complete_item(&tracer->targets, command->complete_item, out);
    return err;
}

static bool order_end(struct order *order, struct error *err, struct reply *reply)
{
    reply->status = status_of_error(err);
    order->tracer->order_count--;
    free(order->base);
    free(order);
    return true;
}

bool order_advance(struct order *order, struct reply *reply)
{
    const struct worker *forerunner = order->tracer->forerunner;
    if (order->stage == STAGE_RESOLVING && worker_has_done(forerunner, order->awaited))
        prepare(order);
    if (order->stage == STAGE_PREPARING && worker_has_done(forerunner, order->awaited)) {
        struct error *err = execute(order);
        if (err)
            return order_end(order, err, reply);
    }
    if (order->stage != STAGE_WRITING ||
        !worker_has_done(order->recording->archive.worker, order->awaited) || awaits_names(order))
        return false;
    return order_end(order, answer(order, &reply->out), reply);
}
