/* A JIT compiler: its code calls traced functions, and it reads, moves and rewrites that code. */
#include "hazard.h"

#include <fcntl.h>

enum {
    PAGE = 4096,
    CODE_SIZE = 25
};

typedef long generated(long x);

static char *code;
static char original[CODE_SIZE];

/* push %rax; movabs $callee, %rax; call *%rax; add $addend, %rax; pop %rcx; ret */
static void generate(char *into, long (*callee)(long), int addend)
{
    memcpy(original, "\x50\x48\xb8--------\xff\xd0\x48\x05----\x59\xc3\x90\x90\x90", CODE_SIZE);
    memcpy(original + 3, &callee, 8);
    memcpy(original + 15, &addend, 4);
    memcpy(into, original, CODE_SIZE);
}

TRACED long traced_inspect(long x)
{
    REQUIRE(memcmp(code, original, CODE_SIZE) == 0);
    return mix(x);
}

static void run(const char *name, int addend)
{
    struct expected_call *call = expect_call(name, fresh_number());
    expect_return(call, ((generated *)code)(call->argument) - addend);
    REQUIRE(call->result == mix(call->argument) && memcmp(code, original, CODE_SIZE) == 0);
}

static void rewrite_in_rounds(char *writable)
{
    while (next_round()) {
        for (int addend = 0; addend < 4; addend++) {
            generate(writable, traced_inspect, addend);
            run("traced_inspect", addend);
            run("traced_inspect", addend);
        }
    }
}

SCENARIO(rewritten)
{
    code = map_pages(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    rewrite_in_rounds(code);
}

SCENARIO(mapped_twice)
{
    int fd = memfd_create("jit", 0);
    REQUIRE(fd >= 0 && ftruncate(fd, PAGE) == 0);
    code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    rewrite_in_rounds(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}

/* Private and backed by a file, like real text, but in no module. */
SCENARIO(cached_in_a_file)
{
    int fd = open(".", O_TMPFILE | O_RDWR, 0700);
    REQUIRE(fd >= 0 && ftruncate(fd, PAGE) == 0);
    code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, fd, 0);
    REQUIRE(code != MAP_FAILED);
    rewrite_in_rounds(code);
}

SCENARIO(in_the_data_segment)
{
    static char buffer[PAGE] __attribute__((aligned(PAGE))) = {1};
    code = buffer;
    REQUIRE(mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    rewrite_in_rounds(code);
}

/* As a compacting collector does, it moves its caller and corrects the return address. */
TRACED long traced_move_caller(long x)
{
    char *moved = map_pages(PAGE, PROT_READ | PROT_WRITE);
    memcpy(moved, code, CODE_SIZE);
    REQUIRE(mprotect(moved, PAGE, PROT_READ | PROT_EXEC) == 0 && munmap(code, PAGE) == 0);
    char *volatile *return_address = (char **)__builtin_frame_address(0) + 1;
    *return_address += moved - code;
    code = moved;
    return mix(x);
}

SCENARIO(moved_during_the_call)
{
    code = map_pages(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    generate(code, traced_move_caller, 9);
    while (next_round())
        for (int i = 0; i < 3; i++)
            run("traced_move_caller", 9);
}

long traced_leave_by_jump(long x);
__asm__(ASM_FUNCTION(traced_leave_by_jump, "nopl 1(%rax, %rax); jmp plain_mix"));

TRACED long plain_mix(long x)
{
    return mix(x);
}

/* The callee has no return instruction of its own. */
SCENARIO(callee_ends_in_a_tail_call)
{
    code = map_pages(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    generate(code, traced_leave_by_jump, 1);
    while (next_round()) {
        run("traced_leave_by_jump", 1);
        REQUIRE(plain_mix(1) == mix(1));
        run("traced_leave_by_jump", 1);
    }
}

long (*const mixers[])(long) = {NULL, plain_mix};
long traced_leave_by_register(long x), traced_leave_by_table(long x);
__asm__(ASM_FUNCTION(traced_leave_by_register, "lea plain_mix(%rip), %r9; jmp *%r9")
            ASM_FUNCTION(traced_leave_by_table,
                         "lea mixers(%rip), %rax; mov $2, %ecx; jmp *-8(%rax, %rcx, 8)"));

/* Where it returns is only known once it jumps. */
SCENARIO(callee_ends_in_an_indirect_jump)
{
    code = map_pages(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    while (next_round()) {
        generate(code, traced_leave_by_register, 1);
        run("traced_leave_by_register", 1);
        generate(code, traced_leave_by_table, 2);
        run("traced_leave_by_table", 2);
    }
}
