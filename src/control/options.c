#include "control/options.h"

#include "control/scan.h"
#include "control/words.h"
#include "spec/rule.h"

static void name_put(struct buffer *out, const struct mention *mention)
{
    if (mention->by_letter)
        buffer_printf(out, "-%c", mention->option->letter);
    else
        buffer_printf(out, "--%s", mention->option->name);
}

static struct error *path_check(enum command_source source, const char *path)
{
    if (!*path)
        return error_usage("the path is empty");
    if (source == SOURCE_MESSAGE && *path != '/')
        return error_usage("a client must send an absolute path");
    return NULL;
}

/* Keeps the option in the form that a message has. */
static struct error *word_add(struct command *command, const struct mention *mention)
{
    const struct option_entry *option = mention->option;
    SCOPED(buffer) struct buffer word = {0};
    buffer_printf(&word, "--%s%s", option->name, mention->value ? "=" : "");
    if (mention->value && option->traits & TRAIT_PATH && *mention->value != '/') {
        AUTO_FREE char *directory = getcwd(NULL, 0);
        if (!directory)
            return error_errno("cannot find the current directory");
        buffer_printf(&word, "%s/", directory[1] ? directory : "");
    }
    buffer_add_text(&word, mention->value ? mention->value : "");
    vec_push(&command->words, xstrdup(buffer_text(&word)));
    return NULL;
}

static struct error *mention_apply(enum command_source source, const struct mention *mention,
                                   enum match_style *style, struct command *command)
{
    const struct option_entry *option = mention->option;
    struct error *err = option->traits & TRAIT_PATH ? path_check(source, mention->value) : NULL;
    if (!err)
        err = option->apply(&(struct setting){option, mention->value, command, style});
    if (!err && option->sources & SOURCE_MESSAGE)
        err = word_add(command, mention);
    if (!err)
        return NULL;
    SCOPED(buffer) struct buffer place = {0};
    if (mention->origin)
        buffer_printf(&place, "%s: ", mention->origin);
    name_put(&place, mention);
    return error_wrap(err, "%s", buffer_text(&place));
}

static char *spec_text_of(const struct mentions *mentions)
{
    SCOPED(buffer) struct buffer text = {0};
    bool has_specs = false;
    vec_foreach(mention, mentions) {
        const struct option_entry *option = mention->option;
        has_specs |= option->traits & TRAIT_SPEC;
        if (!(option->traits & (TRAIT_SPEC | TRAIT_MATCH)))
            continue;
        buffer_add_text(&text, text.len ? " " : "");
        name_put(&text, &(struct mention){option, .by_letter = option->letter});
        if (mention->value) {
            buffer_add_byte(&text, option->letter ? ' ' : '=');
            word_quote(&text, mention->value);
        }
    }
    return has_specs ? xstrdup(buffer_text(&text)) : NULL;
}

static struct error *mentions_apply(enum command_source source, const struct mentions *mentions,
                                    struct command *command)
{
    enum match_style style = MATCH_REGEX;
    vec_foreach(mention, mentions)
        if (mention->option->traits & TRAIT_MATCH)
            TRY(mention_apply(source, mention, &style, command));
    vec_foreach(mention, mentions) {
        if (!(mention->option->traits & TRAIT_MATCH))
            TRY(mention_apply(source, mention, &style, command));
        if (command->rules.len > COMMAND_MAX_OPTIONS)
            return error_usage("a command is limited to %d patterns", COMMAND_MAX_OPTIONS);
    }
    command->spec_text = spec_text_of(mentions);
    return NULL;
}

static struct error *conflicts_check(const struct command *command)
{
    const struct {
        bool holds;
        const char *message;
    } conflicts[] = {
        {command->json && !command->status,
         "--json goes with --status; --format=json stores events as JSON"},
        {command->interactive && command->background,
         "-i needs the terminal that --background gives up; choose one"},
        {command->watch && (command->background || command->quiet),
         "--watch asks for the live view that -q and --background turn off; choose one"},
        {command->detach && (command->interactive || command->watch),
         "after --detach there is no tracer for -i or --watch; choose one"},
        {command->start_paused && command->trace == TRACE_ON,
         "--no-trace-from-start and --trace=on contradict each other; choose one"},
        {command->no_inject && command->engine == CHOOSE_JUMP,
         "--engine=jump adds code to the target, which --no-inject forbids; choose one"},
    };
    for (size_t i = 0; i < COUNT(conflicts); i++)
        if (conflicts[i].holds)
            return error_usage("%s", conflicts[i].message);
    return NULL;
}

static struct error *word_unexpected(const struct command *command, const char *word)
{
    if (command->pids.len && word[strspn(word, "0123456789")] == '\0')
        return error_usage("unexpected '%s'; join process ids with commas, as in -p 1,2", word);
    if (command->pids.len)
        return error_usage("unexpected '%s'; to trace a function, give -P and its name", word);
    return error_usage(
        "unexpected '%s'; a command comes before its options, as in: ptracer run -a ls", word);
}

static struct error *subject_check(enum command_source source, char *const *rest,
                                   struct command *command)
{
    if (source == SOURCE_RUN) {
        command->program = rest;
        return *rest ? NULL : error_usage("run needs a program, as in: ptracer run ls /");
    }
    if (*rest)
        return word_unexpected(command, *rest);
    if (!command->pids.len && source != SOURCE_MESSAGE)
        return error_usage("give -p PID, or a command such as run; see ptracer --help");
    return NULL;
}

struct error *command_parse(enum command_source source, char *const argv[], struct command **out)
{
    SCOPED(mentions) struct mentions mentions = {0};
    char *const *rest;
    TRY(mentions_scan(source, argv, &mentions, &rest));
    AUTO(command) struct command *command = NEW(struct command);
    TRY(mentions_apply(source, &mentions, command));
    command->help |= command->help_all;
    if (!command->help && !command->version) {
        TRY(subject_check(source, rest, command));
        TRY(conflicts_check(command));
    }
    *out = TAKE(command);
    return NULL;
}

void command_free(struct command *command)
{
    vec_foreach(location, &command->locations)
        free(location->file);
    vec_free(&command->locations);
    vec_free(&command->pids);
    vec_free(&command->signals);
    rules_free(&command->rules);
    words_free(&command->debug_dirs);
    words_free(&command->type_files);
    words_free(&command->words);
    free(command->base);
    free(command->complete_function);
    free(command->complete_item);
    free(command->spec_text);
    free(command);
}
