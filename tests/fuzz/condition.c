/* A condition, and after a zero byte the values that it is judged on. */
#include "spec/condition.h"
#include "filter/guard.h"
#include "fuzz.h"

static const struct enumerator names[] = {{"A", 1, 1}};
static const struct type types[] = {
    {TYPE_SIGNED, .size = 4},
    {TYPE_UNSIGNED, .size = 16},
    {TYPE_FLOAT, .size = 10},
    {.kind = TYPE_STRING},
    {TYPE_FLAGS, .size = 2, .count = 1, .enumerators = names},
    {.kind = TYPE_FUNCTION},
    {TYPE_ARRAY, .element = &types[0]},
};
static const struct field fields[] = {
    {"ret", &types[0], true}, {"arg1", &types[0], false}, {"u", &types[1], false},
    {"r", &types[2], false},  {"s", &types[3], false},    {"e", &types[4], false},
    {"a", &types[6], false},  {"p->f", &types[5], false},
};
static const struct definition definition = {
    .function = "f", .entry = {fields + 1, COUNT(fields) - 1}, .exit = {fields, 1}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    size_t len = strlen(text), at = 0;
    AUTO(condition) struct condition *condition = NULL;
    AUTO(guard) struct guard *guard = NULL;
    AUTO(error) struct error *err = condition_parse(text, &at, &condition);
    if (at > len)
        abort();
    if (err || (err = guard_new(condition, &definition, &guard)))
        return 0;

    struct event event = {.dur = size, .values = bytes_of(data + len, size - len)};
    enum verdict early = guard_at_entry(guard, &event);
    event.kind = EVENT_EXIT;
    if (early != guard_at_exit(guard, event.values, &event) &&
        (early != VERDICT_UNKNOWN || !guard_needs_exit(guard)))
        abort();
    return 0;
}
