/* Live values everywhere that a tracer could be tempted to use. */
#include "hazard.h"

struct machine {
    long general[15], flags, red_zone[16];
    char vectors[32][64];
    long masks[8];
    long double x87[8];
};

struct machine wanted __attribute__((aligned(64))), found __attribute__((aligned(64)));
int vector_level; /* 0 SSE, 1 AVX, 2 AVX-512 */
volatile char keep_spinning;

/* clang-format off */
#define GENERAL "rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15"
#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(list, code) ".set at, 0\n.irp n," list "\n" code "\n.set at, at + 1\n.endr\n"
#define BY_LEVEL(sse, avx, avx512)                                      \
    "cmpl $1, vector_level(%rip); je 7f; jg 8f\n" sse "jmp 9f; 7:\n" avx \
    "jmp 9f; 8:\n" avx512 "9:\n"

#define LOAD                                                                       \
    "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"           \
    BY_LEVEL(EACH(LOW, "movdqu wanted+256+at*64(%rip), %xmm\\n"),                  \
             EACH(LOW, "vmovdqu wanted+256+at*64(%rip), %ymm\\n"),                 \
             EACH(ALL, "vmovdqu64 wanted+256+at*64(%rip), %zmm\\n")                \
             EACH("0,1,2,3,4,5,6,7", "kmovw wanted+2304+at*8(%rip), %k\\n"))       \
    EACH("7,6,5,4,3,2,1,0", "fldt wanted+2368+\\n*16(%rip)")                       \
    "push wanted+120(%rip); popf\n"                                                \
    EACH(LOW, "mov wanted+128+at*8(%rip), %rax; mov %rax, -128+at*8(%rsp)")        \
    EACH(GENERAL, "mov wanted+at*8(%rip), %\\n")

#define STORE                                                                      \
    EACH(GENERAL, "mov %\\n, found+at*8(%rip)")                                    \
    EACH(LOW, "mov -128+at*8(%rsp), %rax; mov %rax, found+128+at*8(%rip)")         \
    "pushf; pop found+120(%rip); cld\n"                                            \
    EACH("0,1,2,3,4,5,6,7", "fstpt found+2368+at*16(%rip)")                        \
    BY_LEVEL(EACH(LOW, "movdqu %xmm\\n, found+256+at*64(%rip)"),                   \
             EACH(LOW, "vmovdqu %ymm\\n, found+256+at*64(%rip)"),                  \
             EACH(ALL, "vmovdqu64 %zmm\\n, found+256+at*64(%rip)")                 \
             EACH("0,1,2,3,4,5,6,7", "kmovw %k\\n, found+2304+at*8(%rip)"))        \
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret"

/* clang-format on */

void across_a_call(void), across_a_spin(void), across_a_read(void);
__asm__(ASM_FUNCTION(traced_touch_nothing, "nopl 1(%rax, %rax); nopl 1(%rax, %rax); ret"));
__asm__(ASM_FUNCTION(across_a_call, LOAD "call traced_touch_nothing\n" STORE));
__asm__(ASM_FUNCTION(across_a_spin, LOAD "1: pause; movzbl keep_spinning(%rip), %ecx; jrcxz 2f;"
                                         "jmp 1b; 2: mov wanted+16(%rip), %rcx\n" STORE));
__asm__(ASM_FUNCTION(across_a_read, LOAD "syscall; mov wanted+16(%rip), %rcx;"
                                         "mov wanted+80(%rip), %r11\n" STORE));

enum {
    RAX = 0,
    RDX = 3,
    RSI = 4,
    RDI = 5,
    ARITHMETIC_FLAGS = 0x8d5,
    DIRECTION_FLAG = 0x400
};

static void choose_values(void)
{
    vector_level = __builtin_cpu_supports("avx512f") ? 2 : !!__builtin_cpu_supports("avx");
    for (size_t i = 0; i < sizeof wanted; i++)
        ((char *)&wanted)[i] = random();
    wanted.flags &= ARITHMETIC_FLAGS | DIRECTION_FLAG;
    for (int i = 0; i < 8; i++)
        wanted.x87[i] = random() / 7.0L;
    found = wanted; /* for the parts that this processor lacks */
}

static void compare_values(size_t red_zone_words)
{
    REQUIRE(memcmp(found.general, wanted.general, sizeof wanted.general) == 0);
    REQUIRE((found.flags & (ARITHMETIC_FLAGS | DIRECTION_FLAG)) == wanted.flags);
    REQUIRE(memcmp(found.red_zone, wanted.red_zone, red_zone_words * 8) == 0);
    REQUIRE(memcmp(found.vectors, wanted.vectors, sizeof wanted.vectors) == 0);
    REQUIRE(memcmp(found.masks, wanted.masks, sizeof wanted.masks) == 0);
    for (int i = 0; i < 8; i++)
        REQUIRE(found.x87[i] == wanted.x87[i]);
}

/* A caller that knows its callee, as under -fipa-ra, keeps values in scratch registers. */
SCENARIO(across_a_call)
{
    while (next_round()) {
        for (int i = 0; i < 20; i++) {
            choose_values();
            wanted.flags &= ARITHMETIC_FLAGS;
            across_a_call();
            compare_values(0);
            expect_return(expect_call("traced_touch_nothing", wanted.general[RDI]),
                          wanted.general[RAX]);
        }
    }
}

static void *spin(void *unused)
{
    across_a_spin();
    return unused;
}

/* Attach and detach come between rounds, and find this thread in the middle of its loop. */
SCENARIO(running_across_attach)
{
    for (bool more = true; more;) {
        choose_values();
        keep_spinning = true;
        pthread_t spinner = start_thread(spin, NULL);
        more = next_round();
        keep_spinning = false;
        join_thread(spinner);
        compare_values(16);
        call_leaf(more);
    }
}

/* The only thread waits for its request in a system call, and so is the one borrowed to inject. */
SCENARIO(waiting_across_attach)
{
    unsigned rounding = __builtin_ia32_stmxcsr() | 0x6000;
    __builtin_ia32_ldmxcsr(rounding);
    print_line("ready %d", getpid());
    for (;;) {
        choose_values();
        wanted.general[RAX] = SYS_read;
        wanted.general[RDI] = STDIN_FILENO;
        wanted.general[RSI] = (long)request;
        wanted.general[RDX] = sizeof request;
        across_a_read();
        wanted.general[RAX] = found.general[RAX];
        compare_values(16);
        REQUIRE(found.general[RAX] >= 0 && (__builtin_ia32_stmxcsr() | 63) == (rounding | 63));
        if (found.general[RAX] == 0)
            return;
        call_leaf(1);
        print_expected_calls();
        print_line("ok");
    }
}

TRACED long traced_sum(long count, ...)
{
    va_list args;
    va_start(args, count);
    double sum = 0;
    while (count-- > 0)
        sum = sum * 2 + va_arg(args, double);
    va_end(args);
    return sum * 2;
}

SCENARIO(variadic_doubles)
{
    while (next_round()) {
        struct expected_call *call = expect_call("traced_sum", 10);
        long sum = traced_sum(10, .5, .5, .5, .5, .5, .5, .5, .5, .5, 1.5);
        REQUIRE(expect_return(call, sum) == 1025);
    }
}
