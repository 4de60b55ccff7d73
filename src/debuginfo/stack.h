/* What a backtrace needs of an image: how to leave a frame, and what to call it. */
#pragma once

#include "debuginfo/functions.h"
#include "model/event.h"
#include "model/location.h"

enum {
    /** Stands in a formula for the frame's address, which is the caller's stack pointer. */
    REGISTER_FRAME_ADDRESS = -1
};

struct register_rule {
    enum {
        RULE_LOST,
        RULE_UNCHANGED,
        RULE_FORMULA,
    } kind;
    const struct formula *formula; /* the caller's value */
};

struct frame_rules {
    const struct formula *frame_address;
    const struct register_rule *registers; /* by DWARF number */
    bool is_signal_frame;                  /* the caller was interrupted, and made no call */
};

/**
 * The rules at `address` for the first `count` registers, which must be the same number each time.
 * From .eh_frame or .debug_frame; NULL if neither has any. Borrowed from the image, and cached.
 */
const struct frame_rules *image_frame_rules(struct image *image, file_addr address, size_t count);

/** Whether libunwind, which opens a module by its path, will find this file and a search table. */
bool image_suits_libunwind(struct image *image);

/**
 * The functions that are running at `address`: inlined ones, the innermost first, and then the one
 * whose code it is. There is always one. Borrowed from the image, and cached.
 */
const struct frame *image_frames_at(struct image *image, file_addr address, size_t *count);

/** The same, for the functions that an inlined copy lies in. */
const struct frame *function_enclosing_frames(const struct function *copy, size_t *count);
