/* Values as text and as JSON. */
#include "check.h"
#include "formats/json/put.h"
#include "formats/json/values.h"
#include "formats/text/show.h"

#include <math.h>

static void check_value(struct type type, struct bytes stored, const char *text, const char *json)
{
    SCOPED(buffer) struct buffer out = {0};
    struct cursor cursor = cursor_over(stored);
    show_value(&out, &cursor, &type);
    CHECK_STR(buffer_text(&out), text);
    CHECK(!cursor.failed && !cursor.rest.len);

    SCOPED(json_values) struct json_values values = {0};
    out.len = 0;
    cursor = cursor_over(stored);
    json_put_value(&values, &out, "v", &cursor, &type);
    json_put_remarks(&values, &out, "");
    CHECK_STR(buffer_text(&out), json);
    CHECK(!cursor.failed && !cursor.rest.len);
}

#define NUMBER(c_type, number, text, json, ...)                       \
    do {                                                              \
        SCOPED(buffer) struct buffer stored = {0};                    \
        struct type type = {__VA_ARGS__};                             \
        type.size = type.size ?: sizeof(c_type);                      \
        value_put_number(&stored, &(c_type){number}, type.size);      \
        check_value(type, buffer_bytes(&stored), text, json ?: text); \
    } while (0)

#define STORED(literal) bytes_of(literal, sizeof(literal) - 1)

TEST(digits_are_those_of_printf)
{
    SCOPED(buffer) struct buffer out = {0};
    for (int round = 0; round < 50000; round++) {
        uint64_t number = round < 60 ? number_power(round / 3) + round % 3 - 1
                                     : check_random() >> check_below(64);
        AUTO_FREE char *wanted = xasprintf("%lu %lu.%03lu %lu.%09lu", number, number / 1000,
                                           number % 1000, number / 1000000000, number % 1000000000);
        out.len = 0;
        number_put(&out, number);
        put_spaces(&out, 1);
        number_put_fixed(&out, number, 3);
        put_spaces(&out, 1);
        number_put_fixed(&out, number, 9);
        CHECK_STR(buffer_text(&out), wanted);
    }
}

TEST(integers)
{
    NUMBER(int8_t, -128, "-128", NULL, .kind = TYPE_SIGNED);
    NUMBER(int32_t, -1, "-1", NULL, .kind = TYPE_SIGNED);
    NUMBER(uint32_t, UINT32_MAX, "4294967295", NULL, .kind = TYPE_UNSIGNED);
    NUMBER(int64_t, INT64_MIN, "-9223372036854775808", NULL, .kind = TYPE_SIGNED);
    NUMBER(uint64_t, UINT64_MAX, "18446744073709551615", NULL, .kind = TYPE_UNSIGNED);
    NUMBER(__int128, -1, "340282366920938463463374607431768211455", NULL, .kind = TYPE_UNSIGNED);
    NUMBER(__int128, -((__int128)1 << 100), "-1267650600228229401496703205376", NULL,
           .kind = TYPE_SIGNED);
    NUMBER(int16_t, -2, "0xfffe", "-2", TYPE_SIGNED, .display = DISPLAY_HEX);
    NUMBER(uint32_t, 0644, "0644", "420", TYPE_UNSIGNED, .display = DISPLAY_OCTAL);
    NUMBER(int8_t, '\n', "'\\n'", "10", TYPE_SIGNED, .display = DISPLAY_CHAR);
    NUMBER(int64_t, -22, "-22", NULL, TYPE_SIGNED, .display = DISPLAY_AUTO);
    NUMBER(int64_t, 0x7ffd00001000, "0x7ffd00001000", "140724603457536", TYPE_SIGNED,
           .display = DISPLAY_AUTO);
    NUMBER(uint64_t, 0, "NULL", "\"0x0\"", .kind = TYPE_POINTER);
}

TEST(floats)
{
    NUMBER(double, 0.1, "0.1", NULL, .kind = TYPE_FLOAT);
    NUMBER(double, -0.0, "-0.0", NULL, .kind = TYPE_FLOAT);
    NUMBER(double, 1e300, "1e+300", NULL, .kind = TYPE_FLOAT);
    NUMBER(float, 0.1F, "0.1", "0.10000000149011612", .kind = TYPE_FLOAT);
    NUMBER(double, NAN, "NaN", "\"NaN\"", .kind = TYPE_FLOAT);
    NUMBER(float, -INFINITY, "-Infinity", "\"-Infinity\"", .kind = TYPE_FLOAT);
    NUMBER(long double, 0.1L, "0.1", NULL, TYPE_FLOAT, .size = 10);
    NUMBER(uint16_t, 0x3e00, "1.5", NULL, .kind = TYPE_FLOAT);
}

TEST(names)
{
    static const struct enumerator names[] = {{"READ", 0, 3}, {"WRITE", 1, 3}, {"SYNC", 8, 8}};
    NUMBER(int32_t, 8, "SYNC", "\"SYNC\"", TYPE_ENUM, .count = 3, .enumerators = names);
    NUMBER(int32_t, -9, "-9", NULL, TYPE_ENUM, .is_signed = true, .count = 3, .enumerators = names);
    NUMBER(int32_t, 0x48, "READ|SYNC|0x40", "\"READ|SYNC|0x40\"", TYPE_FLAGS, .count = 3,
           .enumerators = names);
}

TEST(strings_and_aggregates)
{
    static const struct type string = {.kind = TYPE_STRING},
                             array = {TYPE_ARRAY, .element = &string};
    static const struct type_member members[] = {{"s", &string}, {"all", &array}};
    check_value(string, STORED("\1"), "NULL", "null");
    check_value(string, STORED("\0\5a\""), "\"a\\\"\"...", "\"a\\\"\",\"truncated\":{\"v\":true}");
    check_value((struct type){.kind = TYPE_BYTES}, STORED("\0\4\0A"), "b\"\\x00A\"", "\"0041\"");
    check_value(
        (struct type){TYPE_STRUCT, .count = 2, .members = members}, STORED("\0\0\0\0\4\1\2"),
        "{s=\"\", all=[NULL, <unreadable memory>]}",
        "{\"s\":\"\",\"all\":[null,null]},\"unavailable\":{\"v.all[1]\":\"unreadable memory\"}");
}

TEST(durations)
{
    static const struct {
        uint64_t time;
        const char *text;
    } cases[] = {{0, "0.000 us"},         {999999, "999.999 us"},      {1000000, "1.000 ms"},
                 {1500000000, "1.500 s"}, {1200000000000, "20.000 m"}, {5400000000000, "1.500 h"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(buffer) struct buffer out = {0};
        show_duration(&out, cases[i].time, 0);
        CHECK_STR(buffer_text(&out), cases[i].text);
    }
}
