/* What a target's descriptors are open on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/** A timeout of this length or more counts as none. */
#define LONGEST_TIMEOUT_SECONDS (1L << 32)

/** Zeroed is a file, or a descriptor that cannot be examined. */
struct descriptor {
    bool is_socket;
    bool is_terminal;
    bool is_local;                               /* of the family AF_UNIX */
    bool is_stream;                              /* a blocking pipe, terminal or stream socket */
    uint64_t receiving_timeout, sending_timeout; /* in nanoseconds; 0 for none */
};

/** Tells apart the files that a descriptor has been open on. 0 if it is closed. */
uint64_t descriptor_file(pid_t tid, int number);

/** Cheaper than descriptor_examine. */
bool descriptor_is_socket(pid_t tid, int number);

struct descriptor descriptor_examine(pid_t tid, int number);
