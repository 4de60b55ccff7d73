#include "formats/store/source.h"

#include "formats/json/get.h"
#include "formats/store/form.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_PROBLEMS = 10
};

static void add_problem(struct source *source, char *text)
{
    if (source->problem_count++ < MAX_PROBLEMS)
        vec_push(&source->problems, text);
    else
        free(text);
}

void source_damage(struct source *source, uint64_t missing, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_problem(source, xvasprintf(format, args));
    va_end(args);
    source->is_damaged = true;
    source->missing += missing;
}

void source_take_note(struct source *source, struct json_object *object)
{
    if (!notes_parse(&source->notes, object))
        summary_parse(object, &source->summary);
}

/** Only a regular file: a pipe or a device in its place could keep a reader for ever. */
static int open_member(const struct source *source, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", source->path, name);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = EINVAL;
    return -1;
}

static ssize_t read_at(int fd, uint64_t offset, size_t len, struct buffer *out)
{
    size_t done = 0;
    vec_reserve(out, len + 1);
    while (done < len) {
        ssize_t got = pread(fd, out->items + out->len, len - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? got : 0;
        out->len += got > 0 ? got : 0;
    }
    return (ssize_t)done;
}

bool source_read(struct source *source, uint64_t offset, size_t len, struct buffer *out)
{
    if (source->fd < 0)
        source->fd = open_member(source, source->form->file);
    ssize_t got = source->fd < 0 ? -1 : read_at(source->fd, offset, len, out);
    if (got < 0)
        source_damage(source, 0, "cannot read %s at byte %lu: %s", source->form->file, offset,
                      strerror(errno));
    return got == (ssize_t)len;
}

/** Leaves `out` zeroed if the file is of no use, and returns why. */
static const char *load_summary(const struct source *source, struct summary *out)
{
    AUTO_FD int fd = open_member(source, SUMMARY_FILE);
    SCOPED(buffer) struct buffer text = {0};
    if (fd < 0 || read_at(fd, 0, MAX_RECORD_BYTES, &text) < 0)
        return errno == ENOENT ? "is missing" : "cannot be read";
    AUTO(json_object) struct json_object *object = json_parse_object(buffer_bytes(&text));
    return summary_parse(object, out) ? NULL : "is damaged";
}

static struct error *check_version(const struct source *source, uint64_t version)
{
    if (version <= FORMAT_VERSION)
        return NULL;
    return error_new("%s has format version %lu, and this ptracer reads up to version %d; "
                     "use a newer ptracer",
                     source->path, version, FORMAT_VERSION);
}

/** The lock is tested first, so that a session that is no longer live has all of its size. */
static void look(struct source *source)
{
    struct flock lock = {.l_type = F_RDLCK};
    struct stat status;
    source->is_live = fcntl(source->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (fstat(source->fd, &status) == 0)
        source->size = status.st_size;
    source->events = source->form->survey(source);
    source->is_live &= !source->summary.complete;
}

static struct error *open_stream(struct source *source)
{
    static const struct source_form *const forms[] = {&binary_form, &json_form};
    for (size_t i = 0; i < COUNT(forms); i++) {
        source->fd = open_member(source, forms[i]->file);
        if (source->fd >= 0) {
            source->form = forms[i];
            source->state = xcalloc(1, forms[i]->state_size);
            return NULL;
        }
        if (errno != ENOENT)
            return error_errno("cannot open %s/%s", source->path, forms[i]->file);
    }
    return error_new("%s has lost its events: it holds neither %s nor %s", source->path,
                     BINARY_FILE, JSON_FILE);
}

struct error *source_open(const char *path, struct catalog *catalog, struct source **out)
{
    AUTO(source) struct source *source = NEW(struct source);
    *source = (struct source){
        .path = xstrdup(path), .catalog = catalog, .fd = -1, .to = UINT64_MAX, .with_values = true};
    SCOPED(summary) struct summary beside = {0};
    const char *trouble = load_summary(source, &beside);
    struct error *err = open_stream(source);
    if (!source->form)
        return error_first(check_version(source, beside.version), err);

    look(source);
    uint64_t events = source->events;
    TRY(check_version(source, source->summary.version ?: beside.version));
    if (!source->summary.version && !beside.version && !events && !source->is_live)
        return error_new("%s is not a session that ptracer wrote: nothing in %s can be read", path,
                         source->form->file);
    if (trouble && !source->is_live)
        add_problem(source, xasprintf("%s %s; the stream has a copy", SUMMARY_FILE, trouble));

    /* The stream's own record is checksummed, so the one beside it only fills in. */
    if (beside.version && !source->summary.complete &&
        (beside.complete || !source->summary.start_ts)) {
        struct summary unfinished = source->summary;
        source->summary = beside;
        beside = unfinished;
        if (source->summary.complete && events >= source->summary.events)
            source_damage(source, 0, "the closing record is missing");
    }
    uint64_t written = source->summary.events;
    if (source->summary.complete && events < written)
        source_damage(source, written - events, "%lu of its %lu events are missing",
                      written - events, written);
    source->summary.form = source->form == &json_form ? STORE_JSON : STORE_BINARY;
    source_rest(source);
    *out = TAKE(source);
    return NULL;
}

void source_refresh(struct source *source)
{
    if (source->fd < 0)
        source->fd = open_member(source, source->form->file);
    look(source);
}

void source_learn_definitions(struct source *source)
{
    if (source->form->learn_definitions)
        source->form->learn_definitions(source);
    source_rest(source);
}

void source_narrow(struct source *source, uint64_t from, uint64_t to, bool with_values)
{
    source->from = from;
    source->to = to;
    source->with_values = with_values;
}

bool source_advance(struct source *source, struct stretch *out)
{
    return source->form->advance(source, out);
}

size_t source_events(struct source *source, struct event **events)
{
    return source->form->events(source, events);
}

uint64_t source_horizon(const struct source *source)
{
    return source->form->horizon(source);
}

void source_rest(struct source *source)
{
    auto_close_(&source->fd);
    source->fd = -1;
    if (source->form)
        source->form->rest(source);
}

void source_free(struct source *source)
{
    source_rest(source);
    if (source->form)
        source->form->free(source);
    vec_foreach(problem, &source->problems)
        free(*problem);
    vec_free(&source->problems);
    notes_free(&source->notes);
    summary_free(&source->summary);
    free(source->state);
    free(source->path);
    free(source);
}
