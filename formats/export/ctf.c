/* The Common Trace Format 1.8: a directory with `metadata` and one stream, or seldom a few. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/export/ctf_classes.h"
#include "formats/export/export.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define METADATA_FILE "metadata"
#define STREAM_PREFIX "stream_"

enum {
    PACKET_BYTES = 128 << 10,
    MAX_STREAMS = 256,
};

struct packet_header {
    uint32_t magic, stream_class;
    uint64_t stream, first_ts, last_ts, content_bits, packet_bits;
};

static const char preamble[] =
    "/* CTF 1.8 */\n"
    "typealias integer { size = 32; align = 8; signed = false; } := u32;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := u64;\n"
    "trace {\n"
    "    major = 1; minor = 8; byte_order = le;\n"
    "    packet.header := struct { u32 magic; u32 stream_id; u64 stream_instance_id; };\n"
    "};\n"
    "env { tracer_name = \"ptracer\"; ";

static const char stream_class[] =
    "typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := stamp;\n"
    "stream {\n"
    "    id = 0;\n"
    "    packet.context := struct {\n"
    "        stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size;\n"
    "    };\n"
    "    event.header := struct { u32 id; stamp timestamp; };\n"
    "    event.context := struct { u32 _vpid; u32 _vtid; string _procname; };\n"
    "};\n";

/** Time cannot go back in a stream, so an event that comes too late for one goes in another. */
struct stream {
    int fd;
    struct buffer packet;
    uint64_t first_ts, last_ts;
};

struct ctf {
    const struct export_job *job;
    int directory, metadata;
    VEC(struct stream) streams;
    struct ctf_classes classes;
    int32_t pid, tid;
    struct buffer context; /* of that thread */
    struct error *failure;
};

static bool has_our_name(const char *name)
{
    if (!text_starts_with(name, STREAM_PREFIX))
        return !strcmp(name, METADATA_FILE);
    const char *number = name + strlen(STREAM_PREFIX);
    return *number && !number[strspn(number, "0123456789")];
}

/* Other tracers give their files the same names. */
static bool has_our_metadata(int directory)
{
    char head[sizeof preamble - 1];
    AUTO_FD int fd = openat(directory, METADATA_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, head, sizeof head) == sizeof head &&
           !memcmp(head, preamble, sizeof head);
}

/** An earlier export is replaced. Any other file would be taken for a stream. */
static struct error *prepare_directory(const char *path)
{
    if (mkdir(path, 0700) == 0)
        return NULL;
    DIR *directory = errno == EEXIST ? opendir(path) : NULL;
    if (!directory)
        return error_errno("cannot create the directory %s", path);
    struct error *err = NULL;
    bool is_ours = has_our_metadata(dirfd(directory));
    for (const struct dirent *entry; !err && (entry = readdir(directory));)
        if (entry->d_name[0] != '.' && !(is_ours && has_our_name(entry->d_name)))
            err = error_new(
                "%s holds %s, which is no part of an earlier export; name a new directory", path,
                entry->d_name);
    rewinddir(directory);
    for (const struct dirent *entry; !err && (entry = readdir(directory));)
        if (has_our_name(entry->d_name) && unlinkat(dirfd(directory), entry->d_name, 0) != 0)
            err = error_errno("cannot replace %s/%s", path, entry->d_name);
    closedir(directory);
    return err;
}

static void check(struct ctf *ctf, struct error *err)
{
    ctf->failure = error_first(ctf->failure, error_wrap(err, "%s", ctf->job->directory));
    ctf->job->output->is_over |= ctf->failure != NULL;
}

static int create(struct ctf *ctf, const char *name)
{
    int fd = openat(ctf->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        check(ctf, error_errno("cannot create %s", name));
    return fd;
}

static struct error *begin(const struct export_job *job, void **state)
{
    TRY(prepare_directory(job->directory));
    int directory = open(job->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno("cannot open %s", job->directory);
    struct ctf *ctf = *state = NEW(struct ctf);
    *ctf = (struct ctf){job, .directory = directory};
    /* Written first, so that an export that was interrupted is known for ours too. */
    ctf->metadata = create(ctf, METADATA_FILE);
    if (ctf->metadata >= 0)
        check(ctf, file_write(ctf->metadata, bytes_of_text(preamble)));
    return NULL;
}

static void end_packet(struct ctf *ctf, struct stream *stream)
{
    if (!stream->packet.len || ctf->failure)
        return;
    uint64_t bits = 8 * stream->packet.len;
    struct packet_header header = {
        0xc1fc1fc1, 0, stream - ctf->streams.items, stream->first_ts, stream->last_ts, bits, bits};
    memcpy(stream->packet.items, &header, sizeof header);
    check(ctf, file_write(stream->fd, buffer_bytes(&stream->packet)));
    stream->packet.len = 0;
}

static struct stream *stream_for(struct ctf *ctf, uint64_t ts)
{
    vec_foreach(stream, &ctf->streams)
        if (stream->last_ts <= ts)
            return stream;
    if (ctf->streams.len == MAX_STREAMS) {
        check(ctf, error_new("the events are too far out of order for %d streams; export fewer "
                             "threads or sessions at a time",
                             MAX_STREAMS));
        return NULL;
    }
    AUTO_FREE char *name = xasprintf(STREAM_PREFIX "%zu", ctf->streams.len);
    vec_push(&ctf->streams, (struct stream){.fd = create(ctf, name)});
    return &vec_last(&ctf->streams);
}

static void choose_thread(struct ctf *ctf, const struct event *event)
{
    if (ctf->context.len && ctf->pid == event->pid && ctf->tid == event->tid)
        return;
    ctf->pid = event->pid;
    ctf->tid = event->tid;
    ctf->context.len = 0;
    buffer_add(&ctf->context, (int32_t[]){event->pid, event->tid}, 2 * sizeof(int32_t));
    const char *name =
        sources_thread_name(ctf->job->sources, ctf->job->source_count, event->pid, event->tid);
    text_escape(&ctf->context, bytes_of_text(name ?: ""), 0);
    buffer_add_byte(&ctf->context, 0);
}

static void take(void *state, const struct event *event, struct stack *stack UNUSED,
                 struct open_call *call UNUSED)
{
    struct ctf *ctf = state;
    struct stream *stream = ctf->failure ? NULL : stream_for(ctf, event->ts);
    if (!stream)
        return;
    struct buffer *out = &stream->packet;
    if (!out->len) {
        buffer_extend(out, sizeof(struct packet_header));
        stream->first_ts = event->ts;
    }
    stream->last_ts = event->ts;
    choose_thread(ctf, event);
    size_t start = out->len;
    buffer_extend(out, sizeof(uint32_t));
    buffer_add(out, &event->ts, sizeof event->ts);
    buffer_add(out, ctf->context.items, ctf->context.len);
    uint32_t id = ctf_put_payload(&ctf->classes, out, event);
    memcpy(out->items + start, &id, sizeof id);
    if (out->len >= PACKET_BYTES)
        end_packet(ctf, stream);
}

static void write_metadata(struct ctf *ctf)
{
    const struct summary *summary = &ctf->job->sources[0]->summary;
    uint64_t offset =
        summary->start_time > summary->start_ts ? summary->start_time - summary->start_ts : 0;
    SCOPED(buffer) struct buffer text = {0};
    buffer_add_text(&text, "hostname = ");
    ctf_put_literal(&text, summary->host ?: "");
    buffer_printf(&text,
                  "; };\nclock { name = monotonic; freq = %lu; offset_s = %lu; offset = %lu; "
                  "absolute = true; };\n%s",
                  SECOND, offset / SECOND, offset % SECOND, stream_class);
    buffer_add(&text, ctf->classes.metadata.items, ctf->classes.metadata.len);
    AUTO_FD int fd = ctf->metadata;
    if (fd >= 0)
        check(ctf, file_write(fd, buffer_bytes(&text)));
}

static struct error *end(void *state)
{
    struct ctf *ctf = state;
    vec_foreach(stream, &ctf->streams) {
        end_packet(ctf, stream);
        auto_close_(&stream->fd);
        buffer_free(&stream->packet);
    }
    write_metadata(ctf);
    struct error *err = ctf->failure;
    close(ctf->directory);
    vec_free(&ctf->streams);
    ctf_classes_free(&ctf->classes);
    buffer_free(&ctf->context);
    free(ctf);
    return err;
}

const struct exporter ctf_exporter = {"ctf", NEED_VALUES | NEED_TIME_ORDER, true, begin, take, end};
