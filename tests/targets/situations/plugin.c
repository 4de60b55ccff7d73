/* A library for loader.c. NAME is its function, which adds ADDEND; PADDING bytes lie before it. */
#include "target.h"

#define QUOTE(text) #text
#define STRING(text) QUOTE(text)

__asm__(".text; .skip " STRING(PADDING) ", 0x90");

#ifdef RELOCATED_TEXT
/* The loader writes into this first instruction after it has announced the library. */
const long addend = ADDEND;
long NAME(long x);
__asm__(".text; .globl " STRING(NAME) "; .type " STRING(NAME) ", @function;" STRING(
    NAME) ":"
          "movabs $addend, %rax; mov (%rax), %rax; add %rdi, %rax; ret; .size " STRING(
              NAME) ", 17");
#else
TRACED long NAME(long x)
{
    return x + ADDEND;
}
#endif

long call_back(long (*function)(long), long x)
{
    return function(x) + ADDEND;
}

__attribute__((constructor)) static void start(void)
{
    REQUIRE(NAME(1) == 1 + ADDEND);
}

__attribute__((destructor)) static void stop(void)
{
    REQUIRE(NAME(2) == 2 + ADDEND);
}
