/* The filter judges calls as they stream by; a model that sees each whole tree must agree. */
#include "filter/filter.h"
#include "check.h"
#include "filter/trigger.h"
#include "model/value.h"
#include "spec/rule.h"

enum {
    FUNCTIONS = 5,
    TRACKS = 3,
};

static const struct type number = {TYPE_SIGNED, .size = 1};
static const struct field argument = {"arg1", &number, false}, result = {"ret", &number, true};

struct bench {
    struct definition definitions[FUNCTIONS];
    struct policy policies[FUNCTIONS];
    struct rules rules;
    struct filter_settings settings;
    struct filter *filter;
    struct buffer seen[TRACKS];
    uint64_t now;
    VEC(uint64_t) open; /* for bench_play: the times of the enters */
};

/* "a0 b1 /b1 /a0 ": each enter and exit with its depth, and "!" for a cut. */
static void note(void *context, const struct event *event)
{
    struct bench *bench = context;
    const char *name = event->definition ? event->definition->function : "mark";
    buffer_printf(&bench->seen[event->track - 1], "%s%s%u%s%s ",
                  event->kind == EVENT_EXIT ? "/" : "", name, event->depth,
                  event->how == EXIT_CUT ? "!" : "",
                  event->frame_count ? event->frames[0].function : "");
}

static void bench_open(struct bench *bench)
{
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    *bench = (struct bench){.filter = filter_new(note, bench)};
    for (size_t i = 0; i < FUNCTIONS; i++)
        bench->definitions[i] =
            (struct definition){i, names[i], .entry = {&argument, 1}, .exit = {&result, 1}};
}

static void bench_free(struct bench *bench)
{
    filter_free(bench->filter);
    for (size_t i = 0; i < FUNCTIONS; i++)
        policy_free(&bench->policies[i]);
    for (size_t i = 0; i < TRACKS; i++)
        buffer_free(&bench->seen[i]);
    rules_free(&bench->rules);
    vec_free(&bench->open);
}

static void bench_add(struct bench *bench, enum rule_kind kind, const char *text)
{
    CHECK_OK(rules_parse(kind, text, MATCH_SIMPLE, &bench->rules));
    size_t i = *text - 'a';
    CHECK_OK(policy_add(&bench->policies[i], vec_last(&bench->rules), &bench->definitions[i]));
    bench->settings.actions |= vec_last(&bench->rules)->actions;
    filter_configure(bench->filter, &bench->settings);
}

/* A letter enters, its capital returns, '.' is a mark. Each takes 1 ns; a digit sets the values. */
static unsigned bench_play(struct bench *bench, const char *script, struct triggers *triggers)
{
    static const struct frame caller = {.function = "+bt"};
    uint8_t values[] = {VALUE_OK, 0};
    unsigned fired = 0;
    for (; *script; script++) {
        if (*script >= '0' && *script <= '9') {
            values[1] = *script - '0';
            continue;
        }
        struct event event = {EVENT_MARK, .track = 1, .ts = ++bench->now};
        const struct policy *policy = NULL;
        if (*script != '.') {
            policy = &bench->policies[(*script | 0x20) - 'a'];
            event.definition = &bench->definitions[policy - bench->policies];
            event.values = bytes_of(values, sizeof values);
            event.kind = *script >= 'a' ? EVENT_ENTER : EVENT_EXIT;
        }
        if (event.kind == EVENT_ENTER) {
            vec_push(&bench->open, event.ts);
            event.frame_count = (policy->actions & ACTION_BACKTRACE) != 0;
            event.frames = &caller;
        } else if (event.kind == EVENT_EXIT) {
            event.dur = event.ts - vec_pop(&bench->open);
        }
        fired += triggers ? triggers_fire(triggers, policy, &event) : 0;
        filter_push(bench->filter, policy, &event);
    }
    return fired;
}

/* What has come out since the last check. */
#define CHECK_PLAY(bench, script, wanted)                  \
    do {                                                   \
        bench_play(bench, script, NULL);                   \
        CHECK_STR(buffer_text(&(bench)->seen[0]), wanted); \
        (bench)->seen[0].len = 0;                          \
    } while (0)

#define BENCH(name)                  \
    SCOPED(bench) struct bench name; \
    bench_open(&name)

TEST(an_enter_waits_only_while_it_is_in_doubt)
{
    BENCH(bench);
    bench_add(&bench, RULE_TRIGGER, "b@if:retval == 1");
    CHECK_PLAY(&bench, "a", "a0 ");
    CHECK_PLAY(&bench, "bc.C", "");
    CHECK_PLAY(&bench, "0B", "c1 mark2 /c1 ");
    CHECK_PLAY(&bench, "b1BA", "b1 /b1 /a0 ");
    CHECK_EQ(filter_held(bench.filter), 0);
}

TEST(a_backtrace_stays_only_where_its_condition_holds)
{
    BENCH(bench);
    bench_add(&bench, RULE_TRIGGER, "a@if:arg1 == 1 || retval == 2,backtrace");
    CHECK_PLAY(&bench, "1a", "a0+bt ");
    CHECK_PLAY(&bench, "A0a0A0a2A", "/a0 a0 /a0 a0+bt /a0 ");
}

TEST(clear_drops_its_own_kind_and_a_trigger_drops_all)
{
    BENCH(bench);
    bench_add(&bench, RULE_NOTRACE, "a");
    bench_add(&bench, RULE_HIDE, "a");
    bench_add(&bench, RULE_NOTRACE, "a@clear");
    CHECK_PLAY(&bench, "abBA", "b0 /b0 ");
    bench_add(&bench, RULE_TRIGGER, "a@clear");
    CHECK_PLAY(&bench, "aA", "a0 /a0 ");
}

TEST(a_split_keeps_the_place_inside_a_filter)
{
    BENCH(bench);
    bench_add(&bench, RULE_FILTER, "a");
    CHECK_PLAY(&bench, "ab", "a0 b1 ");
    filter_split(bench.filter, bench.now, false);
    CHECK_PLAY(&bench, "BcCAcC", "/b1! /a0! c0 /c0 ");
}

TEST(a_call_in_doubt_can_outlast_a_split)
{
    BENCH(bench);
    bench_add(&bench, RULE_TRIGGER, "b@if:retval == 1");
    CHECK_PLAY(&bench, "abc", "a0 ");
    filter_split(bench.filter, bench.now, true);
    CHECK_PLAY(&bench, "", "/a0! ");
    CHECK_PLAY(&bench, "C1BA", "b0 c1 /c1 /b0 ");
}

TEST(a_cut_judges_by_the_time_so_far)
{
    BENCH(bench);
    bench.settings.least_duration = 100;
    filter_configure(bench.filter, &bench.settings);
    bench_play(&bench, "a", NULL);
    bench.now += 100;
    bench_play(&bench, "b", NULL);
    filter_cut(bench.filter, bench.now + 1);
    CHECK_PLAY(&bench, "BA", "a0 /a0! ");
}

TEST(what_waits_is_bounded)
{
    BENCH(bench);
    bench_add(&bench, RULE_TRIGGER, "a@if:retval == 1");
    bench_play(&bench, "a", NULL);
    while (!filter_overflows(bench.filter)) {
        bench_play(&bench, "bB", NULL);
        CHECK(filter_held(bench.filter) <= FILTER_MAX_HELD);
    }
    CHECK(strncmp(buffer_text(&bench.seen[0]), "a0 b1 /b1 ", 10) == 0);
    bench.seen[0].len = 0;
    CHECK_PLAY(&bench, "0A", "/a0 ");
}

TEST(a_trigger_fires_once_at_the_end_that_it_reads)
{
    BENCH(bench);
    SCOPED(triggers) struct triggers triggers = {0};
    bench_add(&bench, RULE_TRIGGER, "a@if:arg1 == 1,trace_off");
    bench_add(&bench, RULE_TRIGGER, "a@if:arg1 == 2 && retval == 3,snapshot");
    CHECK_EQ(bench_play(&bench, "1a", &triggers), ACTION_TRACE_OFF);
    CHECK_EQ(bench_play(&bench, "2a0a3A", &triggers), 0);
    CHECK_EQ(bench_play(&bench, "3A", &triggers), ACTION_SNAPSHOT);
    CHECK_EQ(bench_play(&bench, "3A", &triggers), 0);
    CHECK_EQ(triggers.tracks.len, 0);
}

/* The calls of one track, in the order of their entries. */
struct node {
    size_t function, end; /* `end` is the index after its last callee */
    uint64_t ts, dur;
    uint8_t in[2], out[2];
    bool is_kept;
};

struct track {
    VEC(struct node) nodes;
    VEC(size_t) open;
};

struct scope {
    bool is_inside;
    uint32_t level, depth;
    uint64_t least;
};

/* It knows only the two conditions that rule_add_random writes. */
static unsigned model_actions(const struct bench *bench, const struct node *node,
                              struct scope *scope)
{
    unsigned actions = 0;
    uint32_t depth = bench->settings.depth;
    vec_foreach(clause, &bench->policies[node->function].clauses) {
        const struct rule *rule = clause->rule;
        bool holds = !rule->condition || (rule->condition->needs_exit ? node->out : node->in)[1];
        if (!rule->actions && !holds)
            actions |= ACTION_HIDE;
        if (!holds)
            continue;
        actions |= rule->actions;
        depth = rule->actions & ACTION_DEPTH ? rule->depth : depth;
        scope->least = rule->actions & ACTION_TIME ? rule->time : scope->least;
    }
    scope->is_inside |= (actions & ACTION_FILTER) != 0;
    if (actions & (ACTION_FILTER | ACTION_DEPTH)) {
        scope->level = 0;
        scope->depth = depth;
    }
    return actions;
}

/* Returns whether the call gives its callers a reason to stay. */
static bool model_judge(const struct bench *bench, struct node *nodes, size_t index,
                        struct scope scope)
{
    struct node *node = &nodes[index];
    unsigned actions = model_actions(bench, node, &scope);
    if (actions & ACTION_NOTRACE)
        return false;
    bool is_unselected = bench->policies[node->function].hidden;
    bool is_shown = scope.is_inside && !is_unselected && !(actions & ACTION_HIDE) &&
                    (!scope.depth || scope.level < scope.depth);
    scope.level += is_shown;
    bool leads_on = false;
    for (size_t callee = index + 1; callee < node->end; callee = nodes[callee].end)
        leads_on |= model_judge(bench, nodes, callee, scope);
    bool counts = node->dur >= scope.least && !(bench->settings.actions & ~actions & ACTION_CALLER);
    node->is_kept = is_shown && (leads_on || counts);
    bool is_goal =
        scope.is_inside && actions & ACTION_CALLER && (is_unselected || !(actions & ACTION_HIDE));
    return leads_on || node->is_kept || (is_goal && counts);
}

static void model_show(const struct node *nodes, size_t index, unsigned depth, struct buffer *out)
{
    const struct node *node = &nodes[index];
    if (node->is_kept)
        buffer_printf(out, "%c%u ", (int)('a' + node->function), depth);
    for (size_t callee = index + 1; callee < node->end; callee = nodes[callee].end)
        model_show(nodes, callee, depth + node->is_kept, out);
    if (node->is_kept)
        buffer_printf(out, "/%c%u ", (int)('a' + node->function), depth);
}

/* A depth is counted at the entry, so a condition on the exit cannot be exact beside one. */
static void rule_add_random(struct bench *bench, bool uses_depth)
{
    static const char *const actions[] = {"filter", "notrace",  "hide",   "caller",
                                          "",       "time=9ns", "depth=2"};
    size_t which = check_below(COUNT(actions) - !uses_depth);
    size_t when = check_below(uses_depth || which == 5 ? 2 : 4);
    const char *condition = when > 1 ? "if:retval" : when || which == 4 ? "if:arg1" : "";
    AUTO_FREE char *text = xasprintf("%c@%s%s%s", (int)('a' + check_below(FUNCTIONS)), condition,
                                     *condition && which != 4 ? "," : "", actions[which]);
    bench_add(bench, RULE_TRIGGER, text);
}

static void step_random(struct bench *bench, struct track *track, uint64_t id, bool must_return)
{
    struct event event = {.track = id, .ts = ++bench->now};
    struct node *node;
    if (track->open.len && (must_return || check_below(2))) {
        node = &track->nodes.items[vec_pop(&track->open)];
        node->end = track->nodes.len;
        event.kind = EVENT_EXIT;
        event.dur = node->dur = event.ts - node->ts;
    } else {
        vec_push(&track->open, track->nodes.len);
        vec_push(&track->nodes, (struct node){check_below(FUNCTIONS), .ts = event.ts,
                                              .in[1] = check_below(2), .out[1] = check_below(2)});
        node = &vec_last(&track->nodes);
    }
    event.definition = &bench->definitions[node->function];
    event.values = bytes_of(event.kind == EVENT_EXIT ? node->out : node->in, 2);
    filter_push(bench->filter, &bench->policies[node->function], &event);
}

static void track_check(struct bench *bench, struct track *track, struct buffer *seen)
{
    struct scope top = {!(bench->settings.actions & ACTION_FILTER), 0, bench->settings.depth,
                        bench->settings.least_duration};
    SCOPED(buffer) struct buffer wanted = {0};
    struct node *nodes = track->nodes.items;
    for (size_t root = 0; root < track->nodes.len; root = nodes[root].end) {
        model_judge(bench, nodes, root, top);
        model_show(nodes, root, 0, &wanted);
    }
    if (strcmp(buffer_text(seen), buffer_text(&wanted)) != 0)
        vec_foreach(rule, &bench->rules)
            fprintf(stderr, "-T %s\n", (*rule)->text);
    CHECK_STR(buffer_text(seen), buffer_text(&wanted));
    vec_free(&track->nodes);
    vec_free(&track->open);
}

TEST(random_trees_and_rules_agree_with_the_model)
{
    for (int round = 0; round < 10000; round++) {
        BENCH(bench);
        bool uses_depth = round % 2;
        bench.settings.depth = uses_depth ? check_below(4) : 0;
        bench.settings.least_duration = check_below(2) * check_below(20);
        bench.policies[0].hidden = check_below(3) == 0;
        filter_configure(bench.filter, &bench.settings);
        for (size_t rules = check_below(6); rules > 0; rules--)
            rule_add_random(&bench, uses_depth);

        struct track tracks[TRACKS] = {0};
        for (int step = 0; step < 80; step++) {
            size_t which = check_below(TRACKS);
            step_random(&bench, &tracks[which], which + 1, false);
        }
        for (size_t which = 0; which < TRACKS; which++) {
            while (tracks[which].open.len)
                step_random(&bench, &tracks[which], which + 1, true);
            track_check(&bench, &tracks[which], &bench.seen[which]);
        }
        CHECK_EQ(filter_held(bench.filter), 0);
    }
}
