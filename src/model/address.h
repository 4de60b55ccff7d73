/* Addresses in a target and in its files. */
#pragma once

#include <stdint.h>

/** An address in a target. It is never a pointer of ours. */
typedef uint64_t remote_addr;

/** An address as an ELF file gives it. Adding a module's bias makes it a remote_addr. */
typedef uint64_t file_addr;

/** From `start` up to, and not including, `end`. */
struct span {
    remote_addr start, end;
};

static inline _Bool span_holds(struct span span, remote_addr address)
{
    return address >= span.start && address < span.end;
}
