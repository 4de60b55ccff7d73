/* The target can overwrite the counters, so none is believed beyond the time that has passed. */
#include "engine/jump/tolls.h"

#include "base/clock.h"
#include "engine/jump/recipes.h"
#include "engine/overhead.h"

static uint64_t cost_within(uint64_t count, uint64_t price, uint64_t passed)
{
    return count < passed / price ? count * price : passed;
}

static void collect_rejections(struct lane *lane, uint64_t passed)
{
    struct engine *engine = thread_engine(lane->thread);
    for (size_t i = 0; i < RING_REJECTION_SLOTS; i++) {
        struct rejections found = ((volatile struct rejections *)lane->ring.shared->rejections)[i];
        uint32_t count = found.count - lane->tolls.rejections[i];
        lane->tolls.rejections[i] = found.count;
        const struct recipe *recipe = count ? recipe_find(engine->jump, found.id) : NULL;
        if (!recipe)
            continue;
        struct probe *probe = recipe->portions->use.probe;
        uint64_t price = arch_sieve_is_quick(&probe->logging->entry) ? OVERHEAD_OF_QUICK_REJECTION
                                                                     : OVERHEAD_OF_REJECTION;
        overhead_charge(engine, probe, lane->thread, cost_within(count, price, passed), count);
    }
}

static void collect(struct lane *lane, uint64_t now)
{
    struct engine *engine = thread_engine(lane->thread);
    struct tolls *tolls = &lane->tolls;
    uint64_t passed = now - tolls->collected;
    uint64_t waited = __atomic_load_n(&lane->ring.shared->waited, __ATOMIC_RELAXED);
    uint64_t waiting = timebase_length(&engine->jump->timebase, waited - tolls->waited);
    budget_charge_all(&engine->budget, cost_within(waiting, 1, passed));
    budget_charge_all(&engine->budget, cost_within(lane->ring.dropped - tolls->dropped,
                                                   2 * OVERHEAD_OF_RECORD_IN_SERIES, passed));
    collect_rejections(lane, passed);
    tolls->waited = waited;
    tolls->dropped = lane->ring.dropped;
    tolls->collected = now;
}

void tolls_collect_lane(struct lane *lane)
{
    collect(lane, clock_now());
}

void tolls_collect(const struct space *space)
{
    if (!space->jump || space->jump->is_silent)
        return;
    uint64_t now = clock_now();
    vec_foreach(lane, &space->jump->lanes)
        collect(*lane, now);
}
