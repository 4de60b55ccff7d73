/*
 * Where jumps can be laid in a module's code. All addresses here are the file's own.
 *
 * A window is a run of whole instructions that a stub runs in their place. Nothing may come to any
 * of them but the first from elsewhere: no branch, table, return or unwinder.
 */
#pragma once

#include "arch/code.h"

struct text_part {
    file_addr address;
    struct bytes bytes;
    bool executable;
};

/** All of it is borrowed for the life of the text. */
struct text_source {
    const struct text_part *parts; /* all that the file loads, data too */
    size_t part_count;

    /** The function or fragment that holds `address`. False if none is known to. */
    bool (*extent)(void *context, file_addr address, struct span *out);
    void *context;
};

struct text;

/** Looks through the whole module, without decoding it, for addresses that control may come to. */
struct text *arch_text_new(const struct text_source *source);
void arch_text_free(struct text *text);

typedef VEC(file_addr) file_addrs;

/** Appends up to `most` addresses that follow what looks like a direct call of `function`. */
void arch_text_callers(const struct text *text, file_addr function, size_t most, file_addrs *out);

/** One function or fragment, decoded. */
struct body;

/** The body that holds `address`, borrowed from the text; or NULL, and the reason. */
const struct body *arch_text_body(struct text *text, file_addr address, const char **reason);

/** Its code and the padding after it. No window or island of the body lies outside. */
struct span arch_body_span(const struct body *body);

/** Appends its return instructions. False if control can also leave in another way. */
bool arch_body_returns(const struct body *body, file_addrs *out);

/** Whether a call instruction of the body ends at `address`. */
bool arch_body_follows_call(const struct body *body, file_addr address);

/** Whether a branch in the body leads back to its first byte. */
bool arch_body_reenters(const struct body *body);

enum {
    WINDOW_MAX_SIZE = 96,
    JUMP_SIZE = 5,
};

struct window {
    struct span code; /* the instructions that the stub takes over */
    file_addr island; /* if they are too short for a jump: dead bytes nearby that hold it; or 0 */
};
typedef VEC(struct window) windows;

/** An instruction that should come to lie in a window. */
struct wish {
    file_addr address;
    bool is_entry;
    const char *refusal; /* out: why it lies in none, or NULL */
};

/** What the process adds to what the file says of an instruction. */
enum restraint {
    RESTRAINT_NONE,
    RESTRAINT_LABEL,  /* control can come to it */
    RESTRAINT_PINNED, /* it must stay where it is */
};

struct window_request {
    struct wish *wishes; /* in order of address */
    size_t wish_count;

    enum restraint (*restraint)(void *context, file_addr address);
    void *context;
};

/**
 * Appends the windows, in order of address. Some may hold no wish, and only make room for an
 * island. Jumps that depend on each other lie in one page, so that each page can be written alone.
 */
void arch_plan_windows(const struct body *body, const struct window_request *request, windows *out);

/** Bytes to write into the code. */
struct overlay {
    remote_addr address;
    uint8_t size;
    uint8_t bytes[JUMP_SIZE];
};

/** What sends a window, at its address in a process, to `stub`. Returns 1 or 2, the count. */
size_t arch_window_overlays(struct window window, remote_addr stub, struct overlay out[2]);
