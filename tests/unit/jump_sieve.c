/* Random conditions, run in a stub and judged by the guard. */
#include "engine/jump/sieve.h"
#include "filter/guard.h"
#include "jump_rig.h"
#include "spec/condition.h"

enum {
    STRING_SIZE = 8
};

static const struct type integers[] = {
    {TYPE_SIGNED, .size = 1},   {TYPE_SIGNED, .size = 4},   {TYPE_SIGNED, .size = 8},
    {TYPE_UNSIGNED, .size = 2}, {TYPE_UNSIGNED, .size = 4}, {TYPE_POINTER, .size = 8},
};
static const struct type string = {.kind = TYPE_STRING};
static const long numbers[] = {0, 1, 2, -1, -2, 127, 255, 65535, INT32_MAX, UINT32_MAX, INT64_MIN};
static const char *const texts[] = {"", "a", "ab", "abc", "abcdefg", "abcdefgh", "abcdefghi"};

#define ANY(array) (&(array)[check_below(COUNT(array))])

/* Clears `is_exact` if it writes something that a sieve may leave to the guard. */
static void write_test(struct buffer *out, int depth, bool *is_exact)
{
    static const char *const relations[] = {"==", "!=", "<", "<=", ">", ">="};
    switch (check_below(depth ? 9 : 6)) {
    case 0:
        buffer_printf(out, "arg3/s %s \"%s\"", relations[check_below(2)], *ANY(texts));
        *is_exact = false;
        break;
    case 1:
        buffer_printf(out, "arg1 %s arg2", *ANY(relations));
        *is_exact = false;
        break;
    case 2:
        buffer_printf(out, "(arg1 & %ld) %s %ld", *ANY(numbers), *ANY(relations), *ANY(numbers));
        *is_exact = false;
        break;
    case 3:
        buffer_printf(out, "%ld %s arg2", *ANY(numbers), *ANY(relations));
        *is_exact = false;
        break;
    case 4:
        buffer_printf(out, "arg%d %s %d", 1 + (int)check_below(2), *ANY(relations),
                      (int)check_below(300));
        break;
    case 5:
        buffer_add_text(out, check_below(2) ? "arg1" : "arg2 & 2");
        break;
    default:
        buffer_add_text(out, check_below(2) ? "!(" : "(");
        write_test(out, depth - 1, is_exact);
        buffer_add_text(out, check_below(2) ? " && " : " || ");
        write_test(out, depth - 1, is_exact);
        buffer_add_text(out, ")");
    }
}

static enum verdict judge(const struct guard *guard, const struct field *fields, const long *args,
                          const char *text)
{
    SCOPED(buffer) struct buffer values = {0};
    for (int i = 0; i < 2; i++)
        value_put_number(&values, &args[i], fields[i].type->size);
    if (text)
        value_put_string(&values, bytes_of(text, strnlen(text, STRING_SIZE)),
                         strlen(text) > STRING_SIZE);
    else
        value_put_status(&values, VALUE_NULL);
    return guard_at_entry(guard, &(struct event){.values = buffer_bytes(&values)});
}

/* Returns how many calls were turned away. */
static size_t try_condition(struct rig *rig, const char *source, bool is_exact)
{
    static const struct read reads[] = {
        RIG_ARG1,
        {READ_REGISTER, .number = 1, .size = 8}, /* the third argument's, which a tap works in */
        RIG_ARG2,
        {READ_STRING, .a = RIG_WORD(2), .size = STRING_SIZE + 1},
    };
    size_t at = 0, rejected = 0;
    AUTO(condition) struct condition *condition = NULL;
    CHECK_OK(condition_parse(source, &at, &condition));
    struct field fields[] = {
        {"arg1", ANY(integers), false}, {"arg2", ANY(integers), false}, {"arg3", &string, false}};
    /* The second is a member of a struct that is passed in a register. */
    uint32_t size = fields[1].type->size, offset = check_below(9 - size);
    struct slice member = {1, offset, size, fields[1].type->kind == TYPE_SIGNED};
    struct shape shapes[] = {
        {SHAPE_NUMBER, .data = RIG_WORD(0), .size = fields[0].type->size},
        {SHAPE_NUMBER, .data = member, .size = size},
        {SHAPE_STRING, .data = {3, 0, STRING_SIZE + 1, false}, .size = STRING_SIZE},
    };
    struct phase phase = {{fields, 3}, 3, shapes, reads, .read_count = COUNT(reads)};
    struct definition definition = {.function = "f", .entry = phase.fields};
    AUTO(guard) struct guard *guard = NULL;
    CHECK_OK(guard_new(condition, &definition, &guard));

    struct sieve sieve = {0};
    struct form form, none = {0};
    sieve_add(&sieve, condition, &phase);
    CHECK(!form_init(&form, &phase, &sieve, NULL));
    struct tap taps[] = {
        {TAP_ENTRY, rig->code, 1, &(struct section){.form = &form}, 1, &sieve, .mark_salt = 7},
        {TAP_LEAVING, rig->code + 4, 2, &(struct section){.form = &none}, 1, .mark_salt = 7},
    };
    rig_function *call = rig_patch(rig, CODE(RIG_SUM), taps, 2);
    for (int round = 0; round < 30; round++) {
        long args[] = {*ANY(numbers), *ANY(numbers)};
        const char *text = check_below(8) ? *ANY(texts) : NULL;
        struct record_header header;
        uint64_t whole = check_random();
        memcpy((char *)&whole + offset, &args[1], size);
        call(args[0], (long)text, (long)whole);
        bool passed = rig_take(rig, &header).len;
        CHECK_EQ(rig_take(rig, &header).len != 0, passed);
        bool holds = judge(guard, fields, args, text) == VERDICT_TRUE;
        if (passed ? is_exact && !holds : holds)
            FAIL("'%s' is %d for %ld, %ld, %s", source, holds, args[0], args[1], text ? text : "0");
        rejected += !passed;
    }
    form_free(&form);
    vec_free(&sieve);
    return rejected;
}

TEST(a_sieve_turns_away_only_what_the_guard_would)
{
    struct rig rig;
    rig_open(&rig);
    size_t rejected = 0;
    for (int round = 0; round < 3000; round++) {
        SCOPED(buffer) struct buffer source = {0};
        bool is_exact = true;
        write_test(&source, round % 4, &is_exact);
        rejected += try_condition(&rig, buffer_text(&source), is_exact);
    }
    CHECK(rejected > 30000);
    CHECK(try_condition(&rig, "arg3/s == \"abc\"", false) > 15);
    CHECK_EQ(try_condition(&rig, "tid == 1 || arg1 == 77", false), 0);
    CHECK_EQ(try_condition(&rig, "tid == 1 && arg1 == 77", false), 30);
    rig_close(&rig);
}
