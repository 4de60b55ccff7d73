/* The memory of one address space. Reading and writing need no stopped thread. */
#pragma once

#include "base/error.h"
#include "model/address.h"

#include <stdbool.h>
#include <sys/types.h>

struct memory {
    int fd;       /* /proc/PID/mem, which stays bound to this address space */
    pid_t tid;    /* a live thread of it */
    bool is_lazy; /* it uses userfaultfd: a page that has yet to be filled counts as unreadable */
};

MUST_USE struct error *memory_open(pid_t tid, struct memory *out);
void memory_close(struct memory *memory);

/** Reads what the target itself could read. Returns the bytes read: fewer at an unreadable page. */
size_t memory_read_some(const struct memory *memory, remote_addr from, void *into, size_t size);

static inline bool memory_read(const struct memory *memory, remote_addr from, void *into,
                               size_t size)
{
    return memory_read_some(memory, from, into, size) == size;
}

struct memory_piece {
    remote_addr from;
    void *into;
    size_t size;
    size_t got; /* out: as memory_read_some returns */
};

/** Reads all the pieces, in one system call if all are readable. */
void memory_read_pieces(const struct memory *memory, struct memory_piece *pieces, size_t count);

/** Writes whatever the page's protection, as a debugger does. */
MUST_USE struct error *memory_write(const struct memory *memory, remote_addr to, const void *data,
                                    size_t size);

/** Reads whatever the page's protection. Returns the bytes read. */
size_t memory_peek(const struct memory *memory, remote_addr from, void *into, size_t size);

/** Writes only what the target itself could write. */
bool memory_store(const struct memory *memory, remote_addr to, const void *data, size_t size);

/**
 * Waits a short while for the watchdog of a dead tracer to finish with this memory, and then keeps
 * later tracers waiting in the same way for as long as the descriptor is open.
 */
void memory_claim(const struct memory *memory);
