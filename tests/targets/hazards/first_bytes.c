/* Functions in which a careless jump would do harm, and exits with little room for one. */
#include "hazard.h"

long traced_looping(long), traced_switching(long), traced_computing(long), traced_tiny(long);
long traced_shared(long), traced_calling(long), traced_cramped(long), traced_bare(long);
long traced_leaving(long), after_tiny(long), side_door(long), through_a_join(long);

/* Each of these is entered within its first five bytes. */
__asm__(ASM_FUNCTION(traced_looping, "xor %eax, %eax;"
                                     "1: add $2, %rax; dec %rdi; jnz 1b; ret"));

__asm__(ASM_FUNCTION(traced_switching, "xor %eax, %eax;"
                                       "1: inc %rax; xor %ecx, %ecx; dec %rdi; setz %cl;"
                                       "lea 3f(%rip), %rdx; movslq (%rdx, %rcx, 4), %rcx;"
                                       "add %rdx, %rcx; jmp *%rcx;"
                                       "2: ret;"
                                       ".pushsection .rodata; .p2align 2;"
                                       "3: .long 1b - 3b, 2b - 3b; .popsection"));

__asm__(ASM_FUNCTION(traced_computing, "xor %eax, %eax;"
                                       "1: inc %rax; dec %rdi; jz 2f;"
                                       "lea 2f(%rip), %rcx; sub $2f - 1b, %rcx; jmp *%rcx;"
                                       "2: ret"));

__asm__(ASM_FUNCTION(traced_shared, "inc %rdi; .Lshared: lea 1(%rdi), %rax; ret")
            ASM_FUNCTION(side_door, "jmp .Lshared"));

__asm__(ASM_FUNCTION(traced_calling, "push %rax; call *%rdi; pop %rcx; add $0, %rax; ret"));

/* The next function starts at its fifth byte. */
__asm__(ASM_FUNCTION(traced_tiny, "mov %rdi, %rax; ret") ".pushsection .text;"
                                                         ".globl after_tiny; after_tiny:"
                                                         "lea 9(%rdi), %rax; ret; .popsection");

/* A branch leads to the last two bytes of one, and to the last byte of the other. */
__asm__(ASM_FUNCTION(traced_cramped,
                     "push %rbx; lea 1(%rdi), %rbx; lea 1(%rbx), %rax; test $1, %dil;"
                     "jz 1f; neg %rax; 1: pop %rbx; ret; ud2"));
__asm__(ASM_FUNCTION(traced_bare,
                     "lea 1(%rdi), %rax; test $1, %dil; jz 1f; neg %rax; 1: ret; ud2"));

/* A tail call, from a caller whose return address is also the target of a branch. */
__asm__(ASM_FUNCTION(traced_leaving, "add $1, %rdi; jmp after_tiny")
            ASM_FUNCTION(through_a_join, "push %rbx; mov %rdi, %rax; test $1, %dil; jz 1f;"
                                         "call traced_leaving; 1: add $0, %rax; pop %rbx; ret"));

static long seven(void)
{
    return 7;
}

SCENARIO(entered_within_five_bytes)
{
    while (next_round()) {
        for (long x = 1; x < 20; x++) {
            REQUIRE(CALL(traced_looping, x) == 2 * x);
            REQUIRE(CALL(traced_switching, x) == x);
            REQUIRE(CALL(traced_computing, x) == x);
            REQUIRE(CALL(traced_shared, x) == x + 2 && side_door(x) == x + 1);
            REQUIRE(CALL(traced_calling, (long)seven) == 7);
            REQUIRE(CALL(traced_tiny, x) == x && after_tiny(x) == x + 9);
        }
    }
}

SCENARIO(exits_with_little_room)
{
    while (next_round()) {
        for (long x = 0; x < 40; x++) {
            REQUIRE(CALL(traced_cramped, x) == (x % 2 ? -x - 2 : x + 2));
            REQUIRE(CALL(traced_bare, x) == (x % 2 ? -x - 1 : x + 1));
            if (x % 2)
                expect_return(expect_call("traced_leaving", x), x + 10);
            REQUIRE(through_a_join(x) == (x % 2 ? x + 10 : x));
        }
    }
}
