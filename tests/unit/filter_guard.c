/* What conditions say about one call with values of every kind. */
#include "check.h"
#include "filter/guard.h"
#include "model/value.h"
#include "spec/condition.h"

#include <math.h>

static const struct enumerator colours[] = {{"RED", 1, 0}, {"BLUE", -2, 0}};
static const struct type int32 = {TYPE_SIGNED, .size = 4}, uint32 = {TYPE_UNSIGNED, .size = 4},
                         single = {TYPE_FLOAT, .size = 4}, string = {.kind = TYPE_STRING},
                         code = {.kind = TYPE_FUNCTION}, empty = {.kind = TYPE_STRUCT},
                         colour = {TYPE_ENUM, .size = 4, .is_signed = true, .count = 2,
                                   .enumerators = colours};
static const struct field entry[] = {
    {"arg1", &int32, false},    {"all", &uint32, false},  {"tenth", &single, false},
    {"nan", &single, false},    {"path", &string, false}, {"none", &string, false},
    {"cut", &string, false},    {"lost", &int32, false},  {"req->colour", &colour, false},
    {"callback", &code, false}, {"point", &empty, false}, {"tid", &int32, false},
};
static const struct field result = {"ret", &int32, true};
static const struct definition definition = {
    .function = "f", .entry = {entry, COUNT(entry)}, .exit = {&result, 1}};

static void values_put(struct buffer *out)
{
    value_put_number(out, &(int32_t){-5}, 4);
    value_put_number(out, &(uint32_t){UINT32_MAX}, 4);
    value_put_number(out, &(float){0.1F}, 4);
    value_put_number(out, &(float){NAN}, 4);
    value_put_string(out, bytes_of_text("/a,b;@\n"), false);
    value_put_status(out, VALUE_NULL);
    value_put_string(out, bytes_of_text("abc"), true);
    value_put_status(out, VALUE_UNREADABLE);
    value_put_number(out, &(int32_t){-2}, 4);
    value_put_function(out, 0x1000, bytes_of_text("on_read"));
    value_put_status(out, VALUE_OK);
    value_put_number(out, &(int32_t){3}, 4);
}

static struct error *judge(const char *text, enum exit_how how, enum verdict *out)
{
    AUTO(condition) struct condition *condition = NULL;
    size_t at = 0;
    TRY(condition_parse(text, &at, &condition));
    CHECK_STR(text + at, "");
    AUTO(guard) struct guard *guard = NULL;
    TRY(guard_new(condition, &definition, &guard));
    SCOPED(buffer) struct buffer values = {0};
    values_put(&values);
    struct event exit = {EVENT_EXIT, how, .tid = 9, .dur = 1500000,
                         .values = bytes_of("\0\7\0\0\0", 5)};
    *out = guard_at_exit(guard, buffer_bytes(&values), &exit);

    /* The exit never overturns what was known at the entry. */
    struct event enter = {EVENT_ENTER, .tid = 9, .values = buffer_bytes(&values)};
    enum verdict early = guard_at_entry(guard, &enter);
    CHECK(early == *out || (early == VERDICT_UNKNOWN && guard_needs_exit(guard)));
    return NULL;
}

static void check_all(const char *const *texts, enum exit_how how, enum verdict wanted)
{
    for (; *texts; texts++) {
        enum verdict verdict = VERDICT_UNKNOWN, opposite = VERDICT_UNKNOWN;
        AUTO_FREE char *negation = xasprintf("!(%s)", *texts);
        CHECK_OK(judge(*texts, how, &verdict));
        CHECK_OK(judge(negation, how, &opposite));
        if (verdict != wanted || opposite != VERDICT_TRUE - wanted)
            FAIL("%s is %d and its negation %d", *texts, verdict, opposite);
    }
}

#define CHECK_ALL(wanted, ...) check_all((const char *[]){__VA_ARGS__, NULL}, EXIT_RETURN, wanted)

TEST(numbers)
{
    CHECK_ALL(VERDICT_TRUE, "arg1", "arg1 == -5", "arg1<0", "arg1 < all", "all == -1",
              "all > 0x7fffffff", "arg1 == 0xfffffffb", "arg1 > -5.5", "tenth == 0.1", "nan != nan",
              "retval >= 07", "tid == 9", "(tid) == 3", "'A' == 65", "1e3 == 1000", "true");
    CHECK_ALL(VERDICT_FALSE, "arg1 > 0", "all < -1", "nan < 1", "nan >= 1", "retval != 7", "NULL");
}

TEST(times)
{
    CHECK_ALL(VERDICT_TRUE, "dur == 1.5ms", "dur > 1499us", "dur <= 1500000", "dur < 1s");
}

TEST(precedence)
{
    CHECK_ALL(VERDICT_TRUE, "retval & 3 == 3", "(retval & 6) == 6", "1 || 0 && 0", "!0 && 1",
              "!retval == 8", "((arg1)) == (-5)", "retval & 1 && arg1");
    CHECK_ALL(VERDICT_FALSE, "(1 || 0) && 0", "retval & 8", "!!0");
}

TEST(strings_and_names)
{
    CHECK_ALL(VERDICT_TRUE, "path == \"/a,b;@\\n\"", "path > '/a'", "path", "none == NULL",
              "'ab' < 'b\\0'", "none != \"\"", "cut != \"abc\"", "cut < \"abd\"",
              "req->colour == \"BLUE\"", "req->colour == -2", "callback == \"on_read\"",
              "callback == 0x1000");
    CHECK_ALL(VERDICT_FALSE, "none", "path == NULL", "req->colour == 'RED'", "cut == \"ab\"");
}

TEST(what_is_not_known_is_not_guessed)
{
    CHECK_ALL(VERDICT_UNKNOWN, "lost", "lost == 0", "lost & 1", "cut == \"abcd\"", "lost && 1");
    CHECK_ALL(VERDICT_TRUE, "lost || 1");
    CHECK_ALL(VERDICT_FALSE, "lost && 0");
    check_all((const char *[]){"retval == 7", NULL}, EXIT_UNWIND, VERDICT_UNKNOWN);
    check_all((const char *[]){"dur > 1ms", NULL}, EXIT_UNWIND, VERDICT_TRUE);
}

TEST(a_comparison_that_cannot_work_is_refused)
{
    enum verdict unused;
    CHECK_ERROR(judge("arg2", EXIT_RETURN, &unused), "'arg2' is not recorded for f; it has arg1,");
    CHECK_ERROR(judge("arg1 == \"x\"", EXIT_RETURN, &unused), "write arg1/s");
    CHECK_ERROR(judge("path == 3", EXIT_RETURN, &unused), "path is a string");
    CHECK_ERROR(judge("point", EXIT_RETURN, &unused), "compare one of its members");
    CHECK_ERROR(judge("req->colour == 'PINK'", EXIT_RETURN, &unused), "no such enumerator");
    CHECK_ERROR(judge("tenth & 1", EXIT_RETURN, &unused), "tenth cannot be used");
}
