/* Code that the kernel or a handler goes into, or leaves, at an address of its choice. */
#include "hazard.h"

#include <sys/rseq.h>
#include <ucontext.h>

long traced_peeking(long), traced_counting(long);
extern const uint32_t signature;

__asm__(ASM_FUNCTION(traced_peeking, "mov (%rdi), %eax; add $1, %eax; add $1, %eax; ret"));

static void step_over_the_load(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    REQUIRE(number == SIGSEGV && !info->si_addr && registers[REG_RIP] == (greg_t)traced_peeking);
    registers[REG_RIP] += 2;
    registers[REG_RAX] = 0;
}

SCENARIO(handler_steps_over_a_fault)
{
    static const int four = 4;
    handle_signal(SIGSEGV, step_over_the_load, 0);
    while (next_round()) {
        REQUIRE(CALL(traced_peeking, (long)&four) == 6);
        REQUIRE(CALL(traced_peeking, 0) == 2);
        REQUIRE(CALL(traced_peeking, (long)&four) == 6);
    }
}

/* A restartable sequence that commits just before its return, with its signature in a nop. */
long counter;
__asm__(ASM_FUNCTION(traced_counting, "lea 3f(%rip), %rax; mov %rax, 8(%rdi);"
                                      "1: mov counter(%rip), %rax; inc %rax;"
                                      "mov %rax, counter(%rip); 2: ret;"
                                      ".byte 0x0f, 0x1f, 0x05; signature: .long 0x53053053;"
                                      "4: xor %eax, %eax; ret;"
                                      ".pushsection .data; .p2align 5;"
                                      "3: .long 0, 0; .quad 1b, 2b - 1b, 4b; .popsection"));

SCENARIO(restartable_sequence)
{
    const uint8_t *commit = (const uint8_t *)&signature - 11;
    while (next_round()) {
        for (int i = 0; i < 20; i++)
            CALL(traced_counting, (long)__builtin_thread_pointer() + __rseq_offset);
        REQUIRE(signature == RSEQ_SIG && memcmp(commit, "\x48\x89\x05", 3) == 0);
    }
}
