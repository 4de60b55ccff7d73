/* Patterns, rules and quantities. */
#include "base/clock.h"
#include "check.h"
#include "model/item.h"
#include "spec/pattern.h"
#include "spec/quantity.h"
#include "spec/rule.h"

#include <signal.h>

static struct rule *parsed(enum rule_kind kind, const char *text, enum match_style style)
{
    static struct rules rules;
    CHECK_OK(rules_parse(kind, text, style, &rules));
    return vec_last(&rules);
}

static bool fits(const char *pattern, enum match_style style, const char *function)
{
    return pattern_fits(&parsed(RULE_TRACE, pattern, style)->pattern, function);
}

TEST(three_kinds_of_match)
{
    CHECK(fits("^db_", MATCH_REGEX, "db_open") && !fits("^db_", MATCH_REGEX, "my_db_open"));
    CHECK(fits("get|set", MATCH_REGEX, "reset_all"));
    CHECK(fits("(^|_)(a*b)+c{2,}(x|y)?.*$", MATCH_REGEX, "f_abbcc"));
    CHECK(fits("^a.*$|^b.*$|^c.*$|^d.*$|^e.*$|^f.*$|^g.*$|^h.*$", MATCH_REGEX, "help"));
    CHECK(!fits("get", MATCH_REGEX, "getenv"));
    CHECK(fits("db_*", MATCH_GLOB, "db_open") && !fits("db_*", MATCH_GLOB, "my_db_open"));
    CHECK(!fits("db_.*", MATCH_SIMPLE, "db_open"));
    CHECK(!parsed(RULE_TRACE, "Map::operator[]", MATCH_REGEX)->pattern.wildcard);
}

TEST(modules)
{
    const struct pattern *plain = &parsed(RULE_TRACE, "f.", MATCH_REGEX)->pattern;
    CHECK(pattern_covers(plain, "libc.so.6", false, false));
    CHECK(!pattern_covers(plain, "libc.so.6", false, true));
    const struct rule *open = parsed(RULE_ARGUMENTS, "open@libc@arg1/s, arg2", MATCH_REGEX);
    CHECK(pattern_covers(&open->pattern, "libc.so.6", false, true));
    CHECK(!pattern_covers(&open->pattern, "prog", true, false));
    CHECK_EQ(open->items.len, 2);
    CHECK_EQ(parsed(RULE_TRACE, ".@*", MATCH_REGEX)->pattern.scope, SCOPE_ALL);
    CHECK(parsed(RULE_ARGUMENTS, ".@plt", MATCH_REGEX)->is_bare);
    CHECK(parsed(RULE_RETVAL, "open@libc@", MATCH_REGEX)->is_bare);
    CHECK_EQ(parsed(RULE_TRACE, "0x11a0@prog", MATCH_REGEX)->pattern.address, 0x11a0);
}

TEST(triggers)
{
    const struct rule *rule =
        parsed(RULE_TRIGGER, "a@hide;f@if:arg1/s == \"x@y;z,\",trace-on,depth=3,time=2us", 0);
    CHECK_STR(rule->pattern.name, "f");
    CHECK_EQ(rule->pattern.scope, SCOPE_DEFAULT);
    CHECK_EQ(rule->actions, ACTION_TRACE_ON | ACTION_DEPTH | ACTION_TIME);
    CHECK(rule->depth == 3 && rule->time == 2000 && !rule->condition->needs_exit);
    CHECK(parsed(RULE_TRIGGER, "f@if:errno == 2", 0)->condition->needs_exit);
    CHECK(!rule_selects(parsed(RULE_TRIGGER, "f@clear", 0)));
    CHECK(!rule_selects(parsed(RULE_FILTER, "f", 0)));
}

/* In `marked`, a backquote stands before the character that the message must point at. */
static void check_fault(enum rule_kind kind, const char *marked, const char *part)
{
    int column = (int)strcspn(marked, "`");
    AUTO_FREE char *text = xasprintf("%.*s%s", column, marked, marked + column + 1);
    AUTO_FREE char *pointer = xasprintf("\n    %s\n    %*s^", text, column, "");
    struct rules rules = {0};
    CHECK_ERROR(rules_parse(kind, text, MATCH_REGEX, &rules), pointer);
    CHECK_ERROR(rules_parse(kind, text, MATCH_REGEX, &rules), part);
    CHECK_EQ(rules.len, 0);
    rules_free(&rules);
}

TEST(a_bad_spec_points_at_the_place)
{
    check_fault(RULE_TRACE, "`", "expected a function's name");
    check_fault(RULE_TRACE, "good;`*bad", "--match=glob");
    check_fault(RULE_TRACE, "`(a{99}){99}", "repeats too much");
    check_fault(RULE_TRACE, "`a*++++++++++", "can match nothing");
    check_fault(RULE_TRACE, "`(a?|b)+", "can match nothing");
    check_fault(RULE_TRACE, "`\\b\\b\\b\\b\\b\\b\\b", "too many of its parts");
    check_fault(RULE_TRACE, "`(a)\\1", "back-references");
    check_fault(RULE_TRACE, "`0x12g", "hexadecimal");
    check_fault(RULE_TRACE, "f@`/lib/libc", "no directory");
    check_fault(RULE_TRACE, "f@libc@`arg1", "only -A, -R and -T");
    check_fault(RULE_ARGUMENTS, "f@arg1,arg2/`z", "expected a format");
    check_fault(RULE_ARGUMENTS, "f@arg1,`retval", "give it to -R");
    check_fault(RULE_ARGUMENTS, "f@arg1 `arg2", "expected ','");
    check_fault(RULE_TRIGGER, "f`", "expected '@'");
    check_fault(RULE_TRIGGER, "f@hide,`backtarce", "choose from backtrace");
    check_fault(RULE_TRIGGER, "f@time=`5", "a unit");
    check_fault(RULE_TRIGGER, "f@if:arg1 `= 1", "write ==");
    check_fault(RULE_TRIGGER, "f@if:(arg1 > 1`", "')'");
    check_fault(RULE_TRIGGER, "f@if:arg1 && `", "expected an item");
    check_fault(RULE_TRIGGER, "f@if:arg1/s == `\"x", "never closed");
    check_fault(RULE_TRIGGER, "f@if:dur > `5parsecs", "not a time");
    check_fault(RULE_TRIGGER, "f@if:arg1 == `99999999999999999999", "64 bits");
    check_fault(RULE_TRIGGER, "f@if:`dur > 1s,depth=2", "as a call begins");
}

static struct error *repeated(const char *head, const char *part, size_t times, const char *tail)
{
    SCOPED(buffer) struct buffer text = {0};
    SCOPED(rules) struct rules rules = {0};
    buffer_add_text(&text, head);
    while (times--)
        buffer_add_text(&text, part);
    buffer_add_text(&text, tail);
    return rules_parse(RULE_TRIGGER, buffer_text(&text), MATCH_REGEX, &rules);
}

TEST(limits)
{
    CHECK_OK(repeated("f@if:", "!", CONDITION_MAX_NESTING, "1"));
    CHECK_ERROR(repeated("f@if:", "!", CONDITION_MAX_NESTING + 1, "1"), "only 32 deep");
    CHECK_ERROR(repeated("f@if:", "(", 10000, "1"), "only 32 deep");
    CHECK_ERROR(repeated("f@if:1", "||1", 64, ""), "128 operators");
    CHECK_ERROR(repeated("", "f", PATTERN_MAX_LENGTH + 1, "@hide"), "2048 bytes");
    CHECK_ERROR(repeated("", "f", RULE_MAX_LENGTH, "@hide"), "16384 bytes");
}

TEST(signals)
{
    struct signal_trigger trigger;
    CHECK_OK(signal_trigger_parse("SIGUSR1@trace_on,snapshot", &trigger));
    CHECK(trigger.number == SIGUSR1 && trigger.actions == (ACTION_TRACE_ON | ACTION_SNAPSHOT));
    CHECK_OK(signal_trigger_parse("rtmin+2@finish", &trigger));
    CHECK_EQ(trigger.number, SIGRTMIN + 2);
    CHECK_ERROR(signal_trigger_parse("9@finish", &trigger), "cannot be triggers");
    CHECK_ERROR(signal_trigger_parse("65@finish", &trigger), "expected a signal");
    CHECK_ERROR(signal_trigger_parse("HUP@backtrace", &trigger), "not an action here");
}

static uint64_t quantity(struct error *parse(const char *, uint64_t *), const char *text)
{
    uint64_t number = 0;
    CHECK_OK(parse(text, &number));
    return number;
}

TEST(quantities)
{
    CHECK_EQ(quantity(quantity_time, "0.3s"), 300 * MILLISECOND);
    CHECK_EQ(quantity(quantity_time, "2m"), 120 * SECOND);
    CHECK_EQ(quantity(quantity_time, "0"), 0);
    CHECK_EQ(quantity(quantity_time, "0.1ns"), 1);
    CHECK_EQ(quantity(quantity_size, "1.5MiB"), 3 << 19);
    CHECK_EQ(quantity(quantity_size, "16k"), 16384);
    CHECK_EQ(quantity(quantity_percent, "2.5%"), 25000);
    CHECK_ERROR(quantity_time("5", &(uint64_t){0}), "a number and a unit");
    CHECK_ERROR(quantity_time("-1s", &(uint64_t){0}), "is not a time");
    CHECK_ERROR(quantity_size("99999999T", &(uint64_t){0}), "too large");
    CHECK_ERROR(quantity_count("1.5", &(uint64_t){0}), "digits only");
    CHECK_ERROR(quantity_count("", &(uint64_t){0}), "digits only");
}

TEST(locations)
{
    CHECK(location_matches("db.c", "/src/db.c") && !location_matches("b.c", "/src/db.c"));
    CHECK(location_matches("./src/", "/top/src/net/io.c"));
    CHECK(location_matches("net/*.c", "src/net/io.c") && !location_matches("net/*.c", "src/io.c"));
}
