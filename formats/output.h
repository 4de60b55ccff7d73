/* Where a reader's text goes, and the line that shows its progress until the text appears. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct courier;
struct gzFile_s;

/** Append to `text`, and call output_drain now and then. It must not move until it is closed. */
struct output {
    struct buffer text;
    bool is_over; /* a write failed or nobody reads: the work can stop, and text is dropped */

    int fd;
    char *path; /* NULL if `fd` is borrowed */
    struct gzFile_s *gzip;
    struct courier *courier; /* the thread that writes, once there is much to write */
    struct error *failure;
    uint64_t progress_due; /* 0: never */
    bool is_seen;          /* text can reach the screen that shows the progress */
    bool shows_progress;
};

enum {
    OUTPUT_BATCH = 512 << 10
};

/** SIGPIPE must be blocked or ignored. */
void output_to_fd(struct output *output, int fd);

/** Creates or empties the file, for its owner alone. A name that ends in .gz is compressed. */
MUST_USE struct error *output_to_file(struct output *output, const char *path);

void output_hand_on_(struct output *output);

static inline void output_drain(struct output *output)
{
    if (output->text.len >= OUTPUT_BATCH)
        output_hand_on_(output);
}

/** Flushes, and sleeps that long, or until a signal comes or the reader goes away. */
void output_wait(struct output *output, uint64_t time);

/** Shown only on a terminal, and only once the work has taken a while. */
void output_progress(struct output *output, uint64_t done, uint64_t total);
void output_hide_progress(struct output *output);

/** Flushes and frees. A reader that went away is no failure. */
MUST_USE struct error *output_close(struct output *output);
