#include "control/message.h"

#include "control/options.h"
#include "formats/json/get.h"

static void text_put(struct json_object *message, const char *key, struct bytes text)
{
    const char *data = text.len ? (const char *)text.data : "";
    json_object_object_add(message, key, json_object_new_string_len(data, (int)text.len));
}

/* Frees the message. */
static void line_put(struct buffer *out, struct json_object *message)
{
    buffer_add_text(out, json_object_to_json_string_ext(message, JSON_C_TO_STRING_NOSLASHESCAPE));
    buffer_add_byte(out, '\n');
    json_object_free(message);
}

void message_put_greeting(struct buffer *out, const char *refusal)
{
    struct json_object *message = json_object_new_object();
    json_object_object_add(message, "protocol", json_object_new_int(MESSAGE_PROTOCOL));
    if (refusal)
        text_put(message, "refused", bytes_of_text(refusal));
    line_put(out, message);
}

void message_put_request(struct buffer *out, const struct words *options)
{
    struct json_object *message = json_object_new_object(), *list = json_object_new_array();
    vec_foreach(word, options)
        json_object_array_add(list, json_object_new_string(*word));
    json_object_object_add(message, "options", list);
    line_put(out, message);
}

void message_put_reply(struct buffer *out, const struct reply *reply)
{
    struct json_object *message = json_object_new_object();
    json_object_object_add(message, "status", json_object_new_int(reply->status));
    text_put(message, "out", buffer_bytes(&reply->out));
    text_put(message, "messages", buffer_bytes(&reply->messages));
    line_put(out, message);
}

void message_put_view(struct buffer *out, struct bytes lines)
{
    struct json_object *message = json_object_new_object();
    text_put(message, "view", lines);
    line_put(out, message);
}

static struct error *line_parse(struct bytes line, struct json_object **out)
{
    struct json_tokener *tokener = json_tokener_new_ex(MESSAGE_MAX_NESTING);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *out = json_tokener_parse_ex(tokener, line.len ? (const char *)line.data : "", (int)line.len);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    bool is_whole = json_tokener_get_parse_end(tokener) == line.len;
    json_tokener_free(tokener);
    if (fault != json_tokener_success && fault != json_tokener_continue)
        return error_usage("bad message: %s", json_tokener_error_desc(fault));
    if (!is_whole || !json_object_is_type(*out, json_type_object))
        return error_usage("bad message: it is not one JSON object");
    return NULL;
}

static struct error *member_get(struct json_object *message, const char *key, enum json_type type,
                                struct json_object **out)
{
    *out = json_get(message, key, type);
    if (*out)
        return NULL;
    return error_usage("bad message: it has no %s called \"%s\"", json_type_to_name(type), key);
}

static struct error *text_get(struct json_object *message, const char *key, struct buffer *out)
{
    struct json_object *text;
    TRY(member_get(message, key, json_type_string, &text));
    buffer_add(out, json_object_get_string(text), json_object_get_string_len(text));
    return NULL;
}

struct error *message_get_greeting(struct bytes line)
{
    AUTO(json_object) struct json_object *message = NULL;
    struct json_object *protocol;
    TRY(line_parse(line, &message));
    TRY(member_get(message, "protocol", json_type_int, &protocol));
    const char *refusal = json_object_get_string(json_object_object_get(message, "refused"));
    if (refusal)
        return error_new("%s", refusal);
    if (json_object_get_int(protocol) != MESSAGE_PROTOCOL)
        return error_new("it is another release of ptracer; command it with that one");
    return NULL;
}

struct error *message_get_request(struct bytes line, struct command **out)
{
    AUTO(json_object) struct json_object *message = NULL;
    struct json_object *list;
    TRY(line_parse(line, &message));
    TRY(member_get(message, "options", json_type_array, &list));
    size_t count = json_object_array_length(list);
    AUTO_FREE char **argv = xcalloc(count + 1, sizeof *argv);
    for (size_t i = 0; i < count; i++) {
        struct json_object *word = json_object_array_get_idx(list, i);
        argv[i] = (char *)json_object_get_string(word);
        if (!json_object_is_type(word, json_type_string) ||
            strlen(argv[i]) != (size_t)json_object_get_string_len(word))
            return error_usage("bad message: an option is not text");
    }
    return command_parse(SOURCE_MESSAGE, argv, out);
}

struct error *message_get_reply(struct bytes line, struct reply *out)
{
    AUTO(json_object) struct json_object *message = NULL;
    struct json_object *status;
    TRY(line_parse(line, &message));
    TRY(member_get(message, "status", json_type_int, &status));
    out->status = json_object_get_int(status);
    TRY(text_get(message, "out", &out->out));
    return text_get(message, "messages", &out->messages);
}

struct error *message_get_view(struct bytes line, struct buffer *lines)
{
    AUTO(json_object) struct json_object *message = NULL;
    TRY(line_parse(line, &message));
    return text_get(message, "view", lines);
}
