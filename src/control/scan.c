/* getopt_long keeps its state in globals, and a tracer parses messages on a second thread. */
#include "control/scan.h"

#include "base/file.h"
#include "base/near.h"
#include "control/words.h"

struct scanner {
    enum command_source source;
    struct mentions *out;
    char *const *next;
    unsigned nesting;
    size_t *words_left; /* shared with the files that it includes */

    /* In a file: its name, its first word, and the line of each. */
    const char *path;
    char *const *first;
    const unsigned *lines;
};

static struct error *file_scan(const struct scanner *outer, const char *path);

static char *origin_of(const struct scanner *scanner, char *const *word)
{
    if (!scanner->path)
        return NULL;
    return xasprintf("%s:%u", scanner->path, scanner->lines[word - scanner->first]);
}

/* For the options that users of ltrace and uftrace type from habit, what does that job here. */
static const char *advice_for(const char *name)
{
    static const struct {
        const char *name, *advice;
    } habits[] = {
        {"c", "'ptracer report' sums the calls afterwards"},
        {"e", "-P NAME@plt traces a library call"},
        {"f", "children are followed unless --no-follow is given"},
        {"l", "-P .@LIBRARY traces a library's functions"},
        {"s", "--string-size sets the longest string"},
        {"x", "-P NAME traces a function"},
        {"disable", "--no-trace-from-start starts paused"},
        {"force", "any program can be traced without it"},
    };
    for (size_t i = 0; i < COUNT(habits); i++)
        if (strcmp(habits[i].name, name) == 0)
            return habits[i].advice;
    return NULL;
}

static struct error *letter_unknown(char letter)
{
    const char *advice = advice_for((char[]){letter, '\0'});
    return error_usage("unknown option -%c; %s", letter, advice ? advice : "see ptracer --help");
}

static struct error *option_unknown(enum command_source source, const char *name)
{
    const char *advice = advice_for(name);
    if (advice)
        return error_usage("unknown option --%s; %s", name, advice);
    struct nearest nearest = {.word = name};
    option_foreach(option) {
        if (option->sources & source)
            nearest_offer(&nearest, option->name);
    }
    if (nearest.best)
        return error_usage("unknown option --%s; did you mean --%s?", name, nearest.best);
    return error_usage("unknown option --%s; see ptracer --help", name);
}

static struct error *option_misplaced(enum command_source source, const struct option_entry *option)
{
    if (source == SOURCE_RUN && option->sources & SOURCE_ATTACH)
        return error_usage("--%s is for a running process, and not for ptracer run", option->name);
    return error_usage("--%s cannot be given here", option->name);
}

/* `value` is what stood in the same word, or NULL. */
static struct error *mention_add(struct scanner *scanner, const struct option_entry *option,
                                 const char *value, bool by_letter)
{
    if (!(option->sources & scanner->source))
        return option_misplaced(scanner->source, option);
    if (value && !option->value)
        return error_usage("--%s takes no value", option->name);
    char *const *word = scanner->next - 1;
    if (option->value && !value) {
        if (!*scanner->next && by_letter)
            return error_usage("-%c needs a value: %s", option->letter, option->value);
        if (!*scanner->next)
            return error_usage("--%s needs a value: %s", option->name, option->value);
        value = *scanner->next++;
    }
    if (!*scanner->words_left)
        return error_usage("a command is limited to %d options", COMMAND_MAX_OPTIONS);
    --*scanner->words_left;
    if (value && option->traits & TRAIT_INCLUDE)
        return file_scan(scanner, value);
    vec_push(scanner->out, (struct mention){option, value ? xstrdup(value) : NULL,
                                            origin_of(scanner, word), by_letter});
    return NULL;
}

static struct error *name_scan(struct scanner *scanner, const char *word)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    option_foreach(option) {
        if (strcmp(option->name, name) == 0)
            return mention_add(scanner, option, equals ? equals + 1 : NULL, false);
    }
    return option_unknown(scanner->source, name);
}

static const struct option_entry *option_of_letter(char letter)
{
    option_foreach(option) {
        if (option->letter == letter)
            return option;
    }
    return NULL;
}

static struct error *letters_scan(struct scanner *scanner, const char *letters)
{
    for (; *letters; letters++) {
        const struct option_entry *option = option_of_letter(*letters);
        if (!option)
            return letter_unknown(*letters);
        if (option->value)
            return mention_add(scanner, option, letters[1] ? letters + 1 : NULL, true);
        TRY(mention_add(scanner, option, NULL, true));
    }
    return NULL;
}

static struct error *words_scan(struct scanner *scanner)
{
    for (const char *word; (word = *scanner->next) && word[0] == '-' && word[1];) {
        char *const *at = scanner->next++;
        if (strcmp(word, "--") == 0)
            break;
        struct error *err =
            word[1] == '-' ? name_scan(scanner, word + 2) : letters_scan(scanner, word + 1);
        AUTO_FREE char *origin = err ? origin_of(scanner, at) : NULL;
        if (err)
            return origin ? error_wrap(err, "%s", origin) : err;
    }
    return NULL;
}

struct file_words {
    struct words words; /* and then NULL */
    VEC(unsigned) lines;
};

static void file_words_free(struct file_words *file)
{
    words_free(&file->words);
    vec_free(&file->lines);
}

static struct error *file_words_read(const char *path, struct file_words *out)
{
    SCOPED(buffer) struct buffer text = {0};
    struct error *err = file_read(path, COMMAND_MAX_BYTES, &text);
    if (err) {
        err->kind = ERROR_USAGE;
        return err;
    }
    if (strlen(buffer_text(&text)) != text.len)
        return error_usage("%s is UTF-16 or not text at all; save it as UTF-8", path);
    struct word_reader reader = {words_skip_mark(buffer_text(&text)), 1};
    char *word;
    do {
        if ((err = word_read(&reader, &word)))
            return error_wrap(err, "%s:%u", path, reader.line);
        vec_push(&out->words, word);
        vec_push(&out->lines, reader.line);
    } while (word);
    return NULL;
}

static struct error *file_scan(const struct scanner *outer, const char *path)
{
    if (outer->nesting == COMMAND_MAX_NESTING)
        return error_usage("files of options can include each other only %d deep",
                           COMMAND_MAX_NESTING);
    SCOPED(file_words) struct file_words file = {0};
    TRY(file_words_read(path, &file));
    struct scanner scanner = *outer;
    scanner.nesting++;
    scanner.path = path;
    scanner.next = scanner.first = file.words.items;
    scanner.lines = file.lines.items;
    TRY(words_scan(&scanner));
    if (!*scanner.next)
        return NULL;
    AUTO_FREE char *origin = origin_of(&scanner, scanner.next);
    return error_usage("%s: '%s' is not an option; put quotes around a value that has blanks",
                       origin, *scanner.next);
}

struct error *mentions_scan(enum command_source source, char *const argv[], struct mentions *out,
                            char *const **rest)
{
    size_t words_left = COMMAND_MAX_OPTIONS;
    struct scanner scanner = {source, out, argv, .words_left = &words_left};
    TRY(words_scan(&scanner));
    *rest = scanner.next;
    return NULL;
}

void mentions_free(struct mentions *mentions)
{
    vec_foreach(mention, mentions) {
        free(mention->value);
        free(mention->origin);
    }
    vec_free(mentions);
}
