/* What a tap keeps on the stack, and the stations that say how much of that is in use. */
#pragma once

/* Every tap saves these. */
#define FRAME_RAX 0
#define FRAME_RDX 8
#define FRAME_RBX 16
#define FRAME_FLAGS 24 /* two bytes, as lahf and seto leave them */

#define FRAME_FAILED 26    /* a byte: a read of memory came short */
#define FRAME_IS_STRING 27 /* a byte, of x86_fetch's */
#define FRAME_LENGTH 28    /* of the record so far */

/* x86_widen saves these. */
#define FRAME_RCX 32
#define FRAME_RSI 40
#define FRAME_RDI 48
#define FRAME_R8 56
#define FRAME_R9 64
#define FRAME_R10 72
#define FRAME_R11 80

#define FRAME_SCRATCH 88
#define FRAME_SIZE 240 /* with three words of scratch, and the red zone */

/* The GS base is a ring's address plus this. No program's own is odd. */
#define RING_TAG 1

#ifndef __ASSEMBLER__

#include "arch/jump_stub.h"

enum frame_state {
    STATE_CLEAN,  /* every register is the program's */
    STATE_OPENED, /* but for the stack pointer */
    STATE_SAVED,  /* and rax, rdx and rbx */
    STATE_NARROW, /* and the flags */
    STATE_WIDE,   /* and those of x86_widen */
};

/** It holds from `offset` up to the next station's. */
struct station {
    int32_t pc; /* from the start of the window */
    uint16_t offset;
    uint8_t state : 4;
    uint8_t pushed : 4; /* words */
    uint8_t passed : 4;
    uint8_t tap : 4; /* the kind of the tap that starts or runs here, or TAP_KINDS */
};

extern const uint8_t x86_routines[], x86_routines_end[];
extern const uint8_t x86_widen[], x86_narrow[], x86_room[], x86_fetch[], x86_stop[];

static inline size_t x86_routine_offset(const uint8_t *routine)
{
    return STUB_ROUTINES_AT + ((uintptr_t)routine - (uintptr_t)x86_routines);
}

#endif
