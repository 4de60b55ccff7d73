/* Usage: filter DEPTH LEAST-NANOSECONDS [TRIGGER]. Prints the filter's nanoseconds an event. */
#include "filter/filter.h"
#include "base/say.h"
#include "spec/rule.h"

#include <stdio.h>
#include <time.h>

enum {
    ROUNDS = 2000000
};

static const struct type word = {TYPE_SIGNED, .size = 8};
static const struct field fields[] = {
    {"arg1", &word, false}, {"arg2", &word, false}, {"ret", &word, true}};
static const struct definition definition = {
    .function = "f", .entry = {fields, 2}, .exit = {fields + 2, 1}};

static void discard(void *context, const struct event *event)
{
    (void)context, (void)event;
}

int main(int argc, char **argv)
{
    SCOPED(rules) struct rules rules = {0};
    SCOPED(policy) struct policy policy = {0};
    if (argc < 3 || (argc > 3 && (status_of_error(rules_parse(RULE_TRIGGER, argv[3], 0, &rules)) ||
                                  status_of_error(policy_add(&policy, *rules.items, &definition)))))
        return 2;
    AUTO(filter) struct filter *filter = filter_new(discard, NULL);
    filter_configure(filter, &(struct filter_settings){strtoul(argv[1], NULL, 10),
                                                       strtoul(argv[2], NULL, 10), policy.actions});

    /* Each round is a call with one callee, which has the trigger. */
    uint8_t values[18] = {0};
    struct event event = {.track = 1, .definition = &definition, .values = {values, sizeof values}};
    clock_t began = clock();
    for (unsigned step = 0; step < 4 * ROUNDS; step++) {
        values[1] = step / 4;
        event.ts++;
        event.kind = step % 4 < 2 ? EVENT_ENTER : EVENT_EXIT;
        event.dur = step % 4 == 2 ? 1 : 3;
        filter_push(filter, step % 4 == 1 ? &policy : NULL, &event);
    }
    printf("%f\n", (double)(clock() - began) * 1e9 / CLOCKS_PER_SEC / (4 * ROUNDS));
    return 0;
}
