/* One line from the control socket, as either end reads it, and as a line of the prompt's words. */
#include "control/message.h"
#include "control/options.h"
#include "control/words.h"
#include "fuzz.h"

/* What a tracer accepts, it accepts again in the form that a client would send. */
static void request_check(struct bytes line)
{
    AUTO(command) struct command *command = NULL, *again = NULL;
    AUTO(error) struct error *err = message_get_request(line, &command);
    if (err)
        return;
    SCOPED(buffer) struct buffer sent = {0};
    message_put_request(&sent, &command->words);
    if (memchr(sent.items, '\n', sent.len - 1) ||
        message_get_request(bytes_of(sent.items, sent.len - 1), &again) ||
        again->words.len != command->words.len || again->rules.len != command->rules.len)
        abort();
}

/* Any bytes at all come through a message unchanged. */
static void view_check(struct bytes lines)
{
    SCOPED(buffer) struct buffer sent = {0};
    SCOPED(buffer) struct buffer got = {0};
    message_put_view(&sent, lines);
    if (message_get_view(bytes_of(sent.items, sent.len - 1), &got) || got.len != lines.len ||
        (got.len && memcmp(got.items, lines.data, got.len) != 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes line = bytes_of(data, size);
    request_check(line);
    view_check(line);
    SCOPED(reply) struct reply reply = {0};
    error_free(message_get_greeting(line));
    error_free(message_get_reply(line, &reply));
    error_free(message_get_view(line, &reply.out));

    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    SCOPED(words) struct words words = {0};
    error_free(words_split(text, &words));
    SCOPED(buffer) struct buffer request = {0};
    message_put_request(&request, &words);
    request_check(bytes_of(request.items, request.len - 1));
    return 0;
}
