/* The main loop: finding stops quickly and fairly, and the work that is done between them. */
#include "base/clock.h"
#include "engine/chores.h"
#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/overhead.h"
#include "engine/probes.h"
#include "engine/sleepers.h"
#include "engine/stops.h"
#include "engine/trap/guard.h"
#include "engine/trap/sites.h"

#define WAKE_FD_INTERVAL (250 * MICROSECOND)
#define TICK (25 * MILLISECOND)
/* Each waking takes a core from somebody, which a target that only logs to its rings would feel. */
#define LONG_TICK (90 * MILLISECOND)

enum {
    TICKS_PER_CHECK = 8,
    ORPHAN_TICKS = 80
};

static void tick(struct engine *engine, uint64_t now)
{
    jump_poll(engine, true);
    engine->next_tick = now + (engine->has_drained && !engine->has_served ? LONG_TICK : TICK);
    engine->has_drained = engine->has_served = false;
    uint64_t began = overhead_begin_upkeep(engine);
    sleepers_observe(engine);
    if (engine->tick_count > ORPHAN_TICKS)
        family_release_orphans(engine, engine->tick_count - ORPHAN_TICKS);
    for (size_t i = engine->tick_count++ % TICKS_PER_CHECK; i < engine->spaces.len;
         i += TICKS_PER_CHECK) {
        guard_check(engine->spaces.items[i]);
        sites_check(engine->spaces.items[i]);
    }
    overhead_end_upkeep(engine, began);
}

static void settle(struct engine *engine)
{
    if (engine->has_chores || !engine->swept || engine->has_idle_probes)
        chores_settle(engine);
}

static void serve(struct engine *engine, struct stop stop)
{
    engine->has_served = true;
    stop_serve(engine, stop);
    settle(engine);
}

/* Returns whether records come too fast for the loop to sleep. */
static bool keep_accounts(struct engine *engine, uint64_t now)
{
    if (now >= budget_deadline(&engine->budget))
        overhead_review(engine, now);
    if (now >= engine->next_expiry)
        sleepers_expire(engine, now);
    settle(engine);
    return jump_poll(engine, false);
}

/* The budget needs no waking of its own: it is only spent while the loop is awake. */
static uint64_t earliest_duty(const struct engine *engine, uint64_t deadline)
{
    uint64_t duty =
        engine->next_tick < engine->next_expiry ? engine->next_tick : engine->next_expiry;
    return duty < deadline ? duty : deadline;
}

/* Asked for any thread, the kernel always looks in the same order, and the last would starve. */
static void serve_each_thread(struct engine *engine)
{
    pid_list tids = {0};
    map_foreach(entry, &engine->threads)
        vec_push(&tids, (pid_t)entry->key);
    for (size_t i = 0; i < tids.len && !engine->yielded; i++) {
        struct stop stop = stop_peek(tids.items[i]);
        if (stop.kind != STOP_NONE && stop.kind != STOP_MISSING)
            serve(engine, stop);
    }
    vec_free(&tids);
}

void engine_run(struct engine *engine, int wake_fd, uint64_t deadline)
{
    engine->yielded = false;
    chores_settle(engine);
    engine->is_running = true;
    overhead_end_upkeep(engine, engine->paused_at);
    uint64_t now = clock_now();
    uint64_t last_stop = 0;
    uint64_t last_look = now;
    size_t streak = 0;
    while (engine->process_count && !engine->yielded && now < deadline) {
        struct stop stop = stop_peek(0);
        streak = stop.kind == STOP_NONE ? 0 : streak + 1;
        if (streak)
            serve(engine, stop);
        if (streak > 8 + engine->threads.len / 4 && engine->threads.len > 1) {
            serve_each_thread(engine);
            streak = 1;
        }
        bool is_busy = keep_accounts(engine, now);
        now = clock_now();
        if (streak)
            last_stop = now;
        bool idle =
            !streak && !stop_is_worth_polling(last_stop, now) && !is_busy && !engine->yielded;
        if (now >= engine->next_tick) {
            tick(engine, now);
        } else if (idle || now - last_look > WAKE_FD_INTERVAL) {
            if (stop_sleep(wake_fd, idle ? earliest_duty(engine, deadline) : 0))
                break;
            last_look = now = clock_now();
        } else if (!streak && !is_busy) {
            stop_yield();
        }
    }
    engine->is_running = false;
    jump_drain_all(engine);
    overhead_report_all(engine); /* a session may end now */
    engine->paused_at = overhead_begin_upkeep(engine);
}

void engine_yield(struct engine *engine)
{
    engine->yielded = true;
}
