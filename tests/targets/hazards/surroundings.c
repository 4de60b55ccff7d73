/* Programs that leave a tracer little room, or take away what it relies on. */
#include "hazard.h"

enum {
    NEIGHBOUR = 16 << 10,
    TINY_STACK = 256
};

static struct {
    char neighbour[NEIGHBOUR], stack[TINY_STACK];
} cramped __attribute__((aligned(16)));

long on_stack(long argument, long (*function)(long), char *top), wait_for_input(long unused);
__asm__(ASM_FUNCTION(on_stack,
                     "push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; call *%rsi; leave; ret"));
__asm__(ASM_FUNCTION(wait_for_input, "movabs $0x100000000, %rax; push %rax; mov %rsp, %rdi;"
                                     "mov $1, %esi; mov $-1, %edx; mov $7, %eax; syscall;"
                                     "pop %rcx; ret"));

/* Like a goroutine, it has other data just below its stack, and takes signals on another. */
SCENARIO(tiny_stack)
{
    static char alternate[64 << 10];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    memset(cramped.neighbour, 'n', NEIGHBOUR);
    char *top = cramped.stack + TINY_STACK;
    print_line("ready %d", getpid());
    while (on_stack(0, wait_for_input, top) == 1 && read_request()) {
        struct expected_call *call = expect_call("traced_leaf", fresh_number());
        expect_return(call, on_stack(call->argument, traced_leaf, top));
        for (int i = 0; i < NEIGHBOUR; i++)
            REQUIRE(cramped.neighbour[i] == 'n');
        print_expected_calls();
        print_line("ok");
    }
}

SCENARIO(closes_every_descriptor)
{
    while (next_round()) {
        REQUIRE(dup(STDIN_FILENO) == 3 && dup(STDIN_FILENO) == 4);
        closefrom(3);
        call_leaf(2);
    }
}

static void *call_twice(void *unused)
{
    call_leaf(2);
    return unused;
}

/* As a server's worker does, where it is allowed to. */
SCENARIO(child_drops_its_privileges)
{
    while (next_round()) {
        pid_t child = fork();
        if (child == 0) {
            REQUIRE(geteuid() != 0 || (chroot(".") == 0 && setgid(1) == 0 && setuid(1) == 0));
            run_threads(2, call_twice);
            child = fork();
            call_leaf(2);
            _exit(child ? status_of(child) : 0);
        }
        REQUIRE(status_of(child) == 0);
    }
}

/* Each thread has a segment base of its own, as under Wine. */
static void *use_the_spare_segment(void *unused)
{
    enum {
        SET_GS = 0x1001
    };
    long block[64] = {fresh_number()}, found;
    REQUIRE(syscall(SYS_arch_prctl, SET_GS, block) == 0);
    call_leaf(3);
    __asm__ volatile("mov %%gs:0, %0" : "=r"(found) : : "memory");
    REQUIRE(found == block[0] && block[1] == 0);
    return unused;
}

SCENARIO(uses_the_spare_segment)
{
    while (next_round())
        run_threads(2, use_the_spare_segment);
}

/* It fills the room around itself, where a tracer would put code that must be near. */
SCENARIO(crowded_address_space)
{
    enum {
        STEP = 1 << 20,
        PAGE = 4096
    };
    char *here = (char *)((long)traced_leaf & -STEP);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    for (long offset = -2100L * STEP; offset < 2100L * STEP; offset += STEP)
        if (mmap(here + offset, STEP, PROT_NONE, flags, -1, 0) == MAP_FAILED)
            for (long page = 0; page < STEP; page += PAGE)
                mmap(here + offset + page, PAGE, PROT_NONE, flags, -1, 0);
    while (next_round())
        call_leaf(3);
}
