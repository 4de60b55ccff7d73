#include "analysis/totals.h"

#include "formats/json/put.h"
#include "formats/json/values.h"
#include "formats/text/show.h"

#define OTHER_VALUES "<other values>"

/** How one definition's calls are counted. */
struct account {
    struct routine *routine; /* NULL until the definition is met */
    bool is_wanted;
    bool at_exit; /* where the item to group by is */
    size_t index;
    struct row *row; /* the latest */
};

struct gathering {
    struct totals *totals;
    const struct grouping *grouping;
    struct matcher only;
    VEC(struct account) accounts;
    struct buffer value, json;
    struct json_values values;
};

static bool find_field(struct fields fields, const char *key, size_t *index)
{
    bool means_result = !strcmp(key, "retval") || !strcmp(key, "ret");
    for (*index = 0; *index < fields.len; ++*index)
        if (fields.items[*index].is_result ? means_result : !strcmp(fields.items[*index].key, key))
            return true;
    return false;
}

static struct account account_for(struct gathering *gathering, const struct definition *definition)
{
    const char *key = gathering->grouping->key;
    struct account account = {
        routines_get(&gathering->totals->routines, definition),
        .is_wanted = matcher_fits(&gathering->only, definition->function, definition->module)};
    if (key && !find_field(definition->entry, key, &account.index)) {
        account.at_exit = true;
        account.is_wanted &= find_field(definition->exit, key, &account.index);
    }
    return account;
}

static inline struct account *account_of(struct gathering *gathering,
                                         const struct definition *definition)
{
    while (gathering->accounts.len <= definition->id)
        vec_push(&gathering->accounts, (struct account){0});
    struct account *account = &gathering->accounts.items[definition->id];
    if (!account->routine)
        *account = account_for(gathering, definition);
    return account;
}

static uint64_t group_hash(const struct row *row)
{
    const char *texts[] = {row->routine->name, row->routine->module, row->value ?: ""};
    uint64_t hash = (uint32_t)row->tid;
    for (size_t i = 0; i < COUNT(texts); i++)
        hash = hash * 31 + map_hash(texts[i], strlen(texts[i]));
    return hash;
}

struct row *totals_find(const struct totals *totals, const struct row *like)
{
    struct row *row = map_get(&totals->by_group, group_hash(like));
    for (; row; row = row->next)
        if (row->tid == like->tid && row->pid == like->pid &&
            !strcmp(row->value ?: "", like->value ?: "") &&
            !strcmp(row->routine->name, like->routine->name) &&
            !strcmp(row->routine->module, like->routine->module))
            break;
    return row;
}

static struct row *add_row(struct totals *totals, const struct row *like)
{
    struct row *row = arena_copy(&totals->arena, like, sizeof *like);
    uint64_t hash = group_hash(like);
    row->value = like->value ? arena_strdup(&totals->arena, like->value) : NULL;
    row->next = map_get(&totals->by_group, hash);
    map_put(&totals->by_group, hash, row);
    vec_push(&totals->rows, row);
    return row;
}

/** Where a call's value is. With no type, there is none, and `absence` says why. */
struct item_place {
    struct cursor cursor;
    const struct type *type;
    const char *absence;
};

static const char *describe(struct gathering *gathering, struct item_place place)
{
    struct buffer *out = &gathering->json;
    out->len = 0;
    json_put_key(out, "value");
    if (place.type) {
        json_put_value(&gathering->values, out, "value", &place.cursor, place.type);
        json_put_remarks(&gathering->values, out, "");
    } else {
        buffer_printf(out, "null,\"unavailable\":{\"value\":\"%.*s\"}",
                      (int)strlen(place.absence) - 2, place.absence + 1);
    }
    return arena_strdup(&gathering->totals->arena, buffer_text(out));
}

static __attribute__((noinline)) struct row *find_row(struct gathering *gathering,
                                                      const struct account *account, int32_t pid,
                                                      int32_t tid, struct item_place place)
{
    struct totals *totals = gathering->totals;
    const struct grouping *grouping = gathering->grouping;
    struct row like = {account->routine, .pid = grouping->by_thread ? pid : 0,
                       .tid = grouping->by_thread ? tid : 0};
    if (grouping->key && place.type) {
        struct cursor cursor = place.cursor;
        gathering->value.len = 0;
        show_value(&gathering->value, &cursor, place.type);
        like.value = buffer_text(&gathering->value);
    } else if (grouping->key) {
        like.value = place.absence;
    }
    struct row *row = totals_find(totals, &like);
    if (!row && totals->rows.len >= MAX_GROUPS && (like.value || like.tid)) {
        totals->ungrouped++;
        place = (struct item_place){.absence = OTHER_VALUES};
        like = (struct row){account->routine, .value = like.value ? OTHER_VALUES : NULL};
        row = totals_find(totals, &like);
    }
    if (!row) {
        row = add_row(totals, &like);
        row->json = like.value ? describe(gathering, place) : NULL;
    }
    return row;
}

static inline struct row *row_of(struct gathering *gathering, struct account *account, int32_t pid,
                                 int32_t tid, const char *absence)
{
    struct row *row = account->row;
    if (row && !row->value &&
        (!gathering->grouping->by_thread || (row->tid == tid && row->pid == pid)))
        return row;
    return account->row =
               find_row(gathering, account, pid, tid, (struct item_place){.absence = absence});
}

static struct item_place place_in(struct fields fields, struct bytes values, size_t index)
{
    if (index >= fields.len)
        return (struct item_place){.absence = "<the call did not return>"};
    struct cursor cursor = cursor_over(values);
    for (size_t i = 0; i < index; i++)
        value_skip(&cursor, fields.items[i].type);
    return (struct item_place){cursor, fields.items[index].type, NULL};
}

/*
 * Time counts once in each row, but a recursive call may belong to another row than its caller, and
 * which row that is may not be known before the exit. So a call inside one of the same function
 * hands up, in its caller's data, a map of the time that each row has counted already.
 */
static void hand_up(struct map *counted, struct open_call *caller)
{
    struct map *into = caller->data;
    if (!into || into->len < counted->len) {
        caller->data = counted;
        counted = into;
        into = caller->data;
    }
    if (!counted)
        return;
    map_foreach(entry, counted)
        map_put(into, entry->key,
                (void *)((uintptr_t)map_get(into, entry->key) + (uintptr_t)entry->value));
    map_free(counted);
    free(counted);
}

static uint64_t uncounted_time(struct stack *stack, struct open_call *call, const struct row *row,
                               uint64_t dur, bool is_outermost)
{
    struct map *counted = call->data;
    uint64_t before = counted ? (uintptr_t)map_get(counted, (uintptr_t)row) : 0;
    struct open_call *caller = stack_caller(stack, call);
    if (row && !is_outermost && dur) {
        counted = counted ?: NEW(struct map);
        map_put(counted, (uintptr_t)row, (void *)dur);
    } else if (counted && row) {
        map_remove(counted, (uintptr_t)row);
    }
    if (counted && caller) {
        hand_up(counted, caller);
    } else if (counted) {
        map_free(counted);
        free(counted);
    }
    return dur > before ? dur - before : 0;
}

static void take_exit(struct gathering *gathering, const struct event *exit, struct stack *stack,
                      struct open_call *call)
{
    struct account *account = account_of(gathering, call->definition);
    bool is_outermost = routine_exit(&gathering->totals->routines, account->routine, stack);
    struct row *row = NULL;
    const struct grouping *grouping = gathering->grouping;
    if (account->is_wanted && grouping->key)
        row =
            find_row(gathering, account, call->pid, call->tid,
                     account->at_exit ? place_in(event_fields(exit), exit->values, account->index)
                                      : place_in(call->definition->entry,
                                                 stack_entry_values(stack, call), account->index));
    else if (account->is_wanted)
        row = row_of(gathering, account, call->pid, call->tid, NULL);
    bool rows_vary =
        grouping->key || (grouping->by_thread && stack->track >= TRACK_FIRST_COROUTINE);
    uint64_t total = rows_vary      ? uncounted_time(stack, call, row, exit->dur, is_outermost)
                     : is_outermost ? exit->dur
                                    : 0;
    if (!row)
        return;
    tally_add(&row->tally, exit, total, call_self_time(call, exit));
    if (exit->how == EXIT_RETURN)
        spread_add(&row->spread, exit->dur);
}

static void take_other(struct gathering *gathering, const struct event *event,
                       const struct stack *stack)
{
    const struct definition *definition = event->definition;
    if (event->kind == EVENT_LOST && stack_top(stack))
        definition = stack_top(stack)->definition;
    struct account *account = definition ? account_of(gathering, definition) : NULL;
    if (!account || !account->is_wanted)
        return;
    struct row *row = event->kind == EVENT_INLINE && gathering->grouping->key && !account->at_exit
                          ? find_row(gathering, account, event->pid, event->tid,
                                     place_in(definition->entry, event->values, account->index))
                          : row_of(gathering, account, event->pid, event->tid, "<not recorded>");
    if (event->kind == EVENT_INLINE) {
        row->inlined++;
    } else if (event->kind == EVENT_LOST) {
        row->lost += event->count;
    } else {
        row->throttled += event->count;
        row->throttled_ns += event->dur;
    }
}

static __attribute__((noinline)) void take_any(void *context, const struct event *event,
                                               struct stack *stack, struct open_call *call)
{
    struct gathering *gathering = context;
    if (!call)
        take_other(gathering, event, stack);
    else if (event->kind == EVENT_ENTER)
        routine_enter(&gathering->totals->routines,
                      account_of(gathering, event->definition)->routine, stack);
    else
        take_exit(gathering, event, stack, call);
}

/* With no grouping, most calls are of a function that has its row and is open on no other stack. */
static void take(void *context, const struct event *event, struct stack *stack,
                 struct open_call *call)
{
    struct gathering *gathering = context;
    if (!call || call->definition->id >= gathering->accounts.len) {
        take_any(context, event, stack, call);
        return;
    }
    const struct account *account = &gathering->accounts.items[call->definition->id];
    if (!account->row || account->routine->owner != stack || event->how != EXIT_RETURN) {
        take_any(context, event, stack, call);
    } else if (event->kind == EVENT_ENTER) {
        account->routine->on_owner++;
    } else {
        struct row *row = account->row;
        tally_add(&row->tally, event, --account->routine->on_owner ? 0 : event->dur,
                  call_self_time(call, event));
        spread_add(&row->spread, event->dur);
    }
}

static void list_keys(struct buffer *out, struct fields fields)
{
    for (size_t i = 0; i < fields.len && out->len < 200; i++) {
        AUTO_FREE char *key =
            xasprintf(" %s,", fields.items[i].is_result ? "retval" : fields.items[i].key);
        if (!strstr(buffer_text(out), key))
            buffer_add_text(out, key);
    }
}

struct error *totals_check(const struct reading *reading, const struct grouping *grouping)
{
    struct matcher only;
    TRY(matcher_bind(grouping->only, reading->sources.items, reading->sources.len, &only));
    if (!grouping->key)
        return NULL;
    SCOPED(buffer) struct buffer keys = {0};
    vec_foreach(each, &reading->catalog.definitions) {
        size_t index;
        if (!matcher_fits(&only, (*each)->function, (*each)->module))
            continue;
        if (find_field((*each)->entry, grouping->key, &index) ||
            find_field((*each)->exit, grouping->key, &index))
            return NULL;
        list_keys(&keys, (*each)->entry);
        list_keys(&keys, (*each)->exit);
    }
    if (!keys.len)
        return error_usage("--by %s: no values were recorded; record them with -A, -R or -a",
                           grouping->key);
    keys.len--;
    return error_usage("--by %s: no such item was recorded; there are:%s", grouping->key,
                       buffer_text(&keys));
}

void totals_gather(struct totals *totals, struct reading *reading, const struct grouping *grouping,
                   struct output *output)
{
    struct gathering gathering = {totals, grouping,
                                  .only = reading_matcher(reading, grouping->only)};
    unsigned needs = grouping->key ? NEED_VALUES | NEED_ENTRY_VALUES : 0;
    call_sink *sink = grouping->key || grouping->by_thread ? take_any : take;
    reading_scan(reading, &(struct consumer){needs, sink, &gathering, NULL}, output);
    vec_free(&gathering.accounts);
    buffer_free(&gathering.value);
    buffer_free(&gathering.json);
    json_values_free(&gathering.values);
}

void totals_free(struct totals *totals)
{
    vec_foreach(row, &totals->rows)
        spread_free(&(*row)->spread);
    vec_free(&totals->rows);
    routines_free(&totals->routines);
    map_free(&totals->by_group);
    arena_free(&totals->arena);
}
