/* Buffers, cursors, escaping, files and errors. */
#include "check.h"

#include "base/file.h"
#include "base/say.h"
#include "base/text.h"

#include <errno.h>
#include <sys/mman.h>

TEST(varints_come_back_and_a_cut_one_fails)
{
    for (int round = 0; round < 5000; round++) {
        uint64_t number = check_random() >> check_below(64);
        SCOPED(buffer) struct buffer buffer = {0};
        buffer_add_varint(&buffer, number);
        struct cursor whole = cursor_over(buffer_bytes(&buffer));
        CHECK_EQ(cursor_varint(&whole), number);
        CHECK(!whole.failed && whole.rest.len == 0);
        struct cursor cut = cursor_over(bytes_of(buffer.items, buffer.len - 1));
        cursor_varint(&cut);
        CHECK(cut.failed);
    }
}

TEST(a_cursor_stays_failed)
{
    struct cursor cursor = cursor_over(bytes_of_text("\x01\x02\x03"));
    CHECK_EQ(cursor_fixed(&cursor, 2), 0x0201);
    CHECK_EQ(cursor_bytes(&cursor, SIZE_MAX).len, 0);
    CHECK_EQ(cursor_byte(&cursor), 0);
    CHECK(cursor.failed);
}

TEST(escapes)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80"},
        {"a\"b\\\n\t\r", "a\\\"b\\\\\\n\\t\\r"},
        {"\x1b[2J\x7f", "\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* a control in two bytes */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past the last code point */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"},          /* right-to-left mark */
        {"\xe2\x82", "\\xe2\\x82"},                   /* cut short */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(buffer) struct buffer out = {0};
        text_escape(&out, bytes_of_text(cases[i][0]), '"');
        CHECK_STR(buffer_text(&out), cases[i][1]);
    }
}

TEST(escaped_text_needs_no_more_escaping)
{
    for (int round = 0; round < 5000; round++) {
        uint64_t noise = check_random();
        SCOPED(buffer) struct buffer once = {0};
        SCOPED(buffer) struct buffer twice = {0};
        text_escape(&once, bytes_of(&noise, sizeof noise), 0);
        text_escape(&twice, buffer_bytes(&once), 0);
        CHECK_STR(buffer_text(&twice), buffer_text(&once));
        vec_foreach(byte, &once)
            CHECK(*byte >= ' ' && *byte != 0x7f);
    }
}

TEST(a_file_is_read_up_to_its_limit)
{
    static const uint8_t zeros[10000];
    AUTO_FD int fd = memfd_create("file", 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CHECK_OK(file_write(fd, bytes_of(zeros, sizeof zeros)));
    SCOPED(buffer) struct buffer content = {0};
    CHECK_OK(file_read(path, sizeof zeros, &content));
    CHECK_EQ(content.len, sizeof zeros);
    CHECK_ERROR(file_read(path, sizeof zeros - 1, &content), "longer than the limit");
    CHECK_ERROR(file_read("/dev/zero", 1 << 20, &content), "longer than the limit");
    CHECK_ERROR(file_read("/", 1, &content), "Is a directory");
}

TEST(errors_gain_context_and_keep_their_cause)
{
    errno = ENOSPC;
    AUTO(error) struct error *err = error_wrap(error_errno("chunk %d", 3), "session %s", "a");
    err = error_first(error_first(NULL, err), error_usage("later"));
    CHECK_STR(err->message, "session a: chunk 3: No space left on device");
    CHECK_EQ(err->number, ENOSPC);
    CHECK_EQ(err->kind, ERROR_FAILURE);
    CHECK_OK(error_wrap(NULL, "nothing"));
}

static void collect(void *buffer, const char *message)
{
    buffer_add_text(buffer, message);
}

TEST(messages_keep_lines_and_lose_controls)
{
    SCOPED(buffer) struct buffer said = {0};
    say_redirect(collect, &said);
    say("no %s\nhere", "\x1b]0;title");
    say_redirect(NULL, NULL);
    CHECK_STR(buffer_text(&said), "ptracer: no \\x1b]0;title\nhere\n");
}
