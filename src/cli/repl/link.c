#include "cli/repl/link.h"

#include "base/say.h"
#include "base/text.h"
#include "control/options.h"
#include "control/words.h"

#include <errno.h>

struct error *link_open(struct link *link, pid_t pid, const char *base)
{
    *link = (struct link){.pid = pid, .base = base ? xstrdup(base) : NULL};
    TRY(client_connect(pid, &link->control));
    return link->control ? NULL : error_new("no ptracer holds %d", pid);
}

void link_view_end(struct link *link)
{
    if (link->view)
        client_free(TAKE(link->view));
}

void link_lose(struct link *link)
{
    link_view_end(link);
    if (link->control)
        client_free(TAKE(link->control));
}

void link_free(struct link *link)
{
    link_lose(link);
    json_object_put(link->status);
    free(link->base);
}

struct error *link_parse(const struct link *link, char *const options[], struct command **out)
{
    SCOPED(words) struct words argv = {0};
    vec_push(&argv, xasprintf("--pid=%d", link->pid));
    if (link->base)
        vec_push(&argv, xasprintf("--output=%s", link->base));
    for (; *options; options++)
        vec_push(&argv, xstrdup(*options));
    vec_push(&argv, NULL);
    TRY(command_parse(SOURCE_ATTACH, argv.items, out));

    /* The tracer outlives the process if that has children, and detaches whatever the base. */
    vec_remove_value(&(*out)->pids, link->pid);
    struct words *words = &(*out)->words;
    for (size_t i = (*out)->detach ? words->len : 0; i-- > 0;)
        if (text_starts_with(words->items[i], "--output=")) {
            free(words->items[i]);
            vec_remove(words, i);
        }
    return NULL;
}

static struct error *link_call(struct link *link, struct client *client,
                               const struct command *command, struct reply *reply)
{
    if (!link->control)
        return error_new("the tracer has ended");
    struct error *err = client_call(client, command, reply);
    if (err && err->number == EPIPE)
        link_lose(link);
    return err;
}

int link_send(struct link *link, const struct command *command)
{
    SCOPED(reply) struct reply reply = {0};
    struct error *err = link_call(link, link->control, command, &reply);
    return err ? status_of_error(err) : client_print(&reply);
}

/* For commands whose answer is for the prompt, and not for its user. */
static struct error *link_query(struct link *link, struct client *client, char *const options[],
                                struct buffer *answer)
{
    AUTO(command) struct command *command = NULL;
    TRY(link_parse(link, (char *[]){NULL}, &command));
    for (; *options; options++)
        vec_push(&command->words, xstrdup(*options));
    SCOPED(reply) struct reply reply = {0};
    TRY(link_call(link, client, command, &reply));

    /* A tracer in the background gives its messages to the next client. A failure's comes last. */
    AUTO_FREE char *messages = xstrdup(buffer_text(&reply.messages));
    char *rest = messages;
    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        line += text_starts_with(line, "ptracer: ") ? strlen("ptracer: ") : 0;
        if (reply.status && !*rest)
            return error_new("%s", line);
        say("%s", line);
    }
    if (answer)
        buffer_add(answer, reply.out.items, reply.out.len);
    return NULL;
}

struct error *link_ask(struct link *link, const char *question, struct buffer *answer)
{
    return link_query(link, link->control, (char *[]){(char *)question, NULL}, answer);
}

struct error *link_refresh(struct link *link)
{
    SCOPED(buffer) struct buffer answer = {0};
    TRY(link_query(link, link->control, (char *[]){"--status", "--json", NULL}, &answer));
    struct json_object *status = json_parse_object(buffer_bytes(&answer));
    if (!status)
        return error_new("the tracer's status is not JSON");
    json_object_put(link->status);
    link->status = status;
    return NULL;
}

struct error *link_view_begin(struct link *link)
{
    if (link->view)
        return NULL;
    if (!link->control)
        return error_new("the tracer has ended");
    AUTO(client) struct client *view = NULL;
    TRY(client_connect_again(link->control, &view));
    TRY(link_query(link, view, (char *[]){"--watch", NULL}, NULL));
    link->view = TAKE(view);
    return NULL;
}

const char *status_text(struct json_object *object, const char *key)
{
    return json_get_text(object, key) ?: "";
}

struct json_object *status_element(struct json_object *object, const char *key, size_t index)
{
    struct json_object *list = json_get(object, key, json_type_array);
    return list ? json_object_array_get_idx(list, index) : NULL;
}

struct json_object *link_session(const struct link *link)
{
    struct json_object *newest = NULL, *session;
    for (size_t i = 0; (session = status_element(link->status, "sessions", i)); i++)
        if (strcmp(status_text(session, "base"), status_text(link->status, "base")) == 0)
            newest = session;
    return newest;
}
