/*
 * Instructions that depend on where they are. Each stands once at a function's first byte and once
 * at a call's return address, the two places where a breakpoint displaces it.
 */
#include "hazard.h"

#include <ucontext.h>

long cell = 0x1234, written;
long vector[8] __attribute__((aligned(64))) = {11, 22, 33, 44, 55, 66, 77, 88};
double real = 42;
long (*helper_pointer)(long);

long helper(long x), traced_nothing(long x);
__asm__(ASM_FUNCTION(helper, "lea 5(%rdi), %rax; ret"));
__asm__(ASM_FUNCTION(traced_nothing, "ret"));
__asm__(ASM_FUNCTION(own_return_address, "mov (%rsp), %rax; ret"));

/* `setup` runs in the caller, and `code` leaves its result in rax. Both may use rdi, which is x. */
#define PLACED(name, setup, code)                                               \
    long traced_##name(long x), enter_##name(long x), return_to_##name(long x); \
    __asm__(ASM_FUNCTION(traced_##name, code "; ret"));                         \
    __asm__(ASM_FUNCTION(enter_##name, setup "; call traced_" #name "; ret"));  \
    __asm__(ASM_FUNCTION(return_to_##name, setup "; call traced_nothing;" code "; ret"))

#define TRY(name, expected)                                           \
    do {                                                              \
        long x = fresh_number();                                      \
        struct expected_call *call = expect_call("traced_" #name, x); \
        REQUIRE(expect_return(call, enter_##name(x)) == (expected));  \
        expect_return(expect_call("traced_nothing", x), ANY);         \
        REQUIRE(return_to_##name(x) == (expected));                   \
    } while (0)

PLACED(load, "", "mov cell(%rip), %rax");
PLACED(address, "", "lea cell(%rip), %rax");
PLACED(store_immediate, "", "movq $-77, written(%rip); mov written(%rip), %rax");
PLACED(store_word, "movq $0, written(%rip)", "movw $300, written(%rip); mov written(%rip), %rax");
PLACED(compare, "mov $0, %eax", "cmpq $0x1234, cell(%rip); sete %al");
PLACED(multiply, "", "imul $1000, cell(%rip), %rax");
PLACED(locked, "movq $1, written(%rip)", "lock add %rdi, written(%rip); mov written(%rip), %rax");
PLACED(push_memory, "", "push cell(%rip); pop %rax");
PLACED(x87, "", "fldl real(%rip); fistpq written(%rip); mov written(%rip), %rax");
PLACED(thread_local, "", "mov %fs:0, %rax");

SCENARIO(relative_data)
{
    while (next_round()) {
        TRY(load, cell);
        TRY(address, (long)&cell);
        TRY(store_immediate, -77);
        TRY(store_word, 300);
        TRY(compare, 1);
        TRY(multiply, cell * 1000);
        TRY(locked, x + 1);
        TRY(push_memory, cell);
        TRY(x87, 42);
        TRY(thread_local, (long)__builtin_thread_pointer());
    }
}

PLACED(sse, "", "movdqa vector(%rip), %xmm0; movq %xmm0, %rax");
PLACED(sse_immediate, "", "pshufd $0x4e, vector(%rip), %xmm0; movq %xmm0, %rax");
PLACED(vex, "", "vmovdqa vector+32(%rip), %ymm0; vmovq %xmm0, %rax; vzeroupper");
PLACED(vex_immediate, "", "vpermq $3, vector(%rip), %ymm0; vmovq %xmm0, %rax; vzeroupper");
PLACED(vex_integer, "", "rorx $4, vector+8(%rip), %rax; shr $60, %rax");
PLACED(evex, "", "vmovdqa64 vector(%rip), %zmm16; vmovq %xmm16, %rax");
PLACED(evex_immediate, "", "vpternlogd $0xaa, vector(%rip), %zmm16, %zmm16; vmovq %xmm16, %rax");
PLACED(mask_register, "", "kmovw cell(%rip), %k1; kmovw %k1, %eax");

SCENARIO(relative_vectors)
{
    while (next_round()) {
        TRY(sse, 11);
        TRY(sse_immediate, 22);
        if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
            TRY(vex, 55);
            TRY(vex_immediate, 44);
            TRY(vex_integer, 22 % 16);
        }
        if (__builtin_cpu_supports("avx512f")) {
            TRY(evex, 11);
            TRY(evex_immediate, 11);
            TRY(mask_register, cell);
        }
    }
}

#define EITHER " 1f; mov $10, %eax; ret; 1: mov $20, %eax"

PLACED(short_jump, "", "jmp" EITHER);
PLACED(near_jump, "", "{disp32} jmp" EITHER);
PLACED(if_odd, "test $1, %dil", "jnz" EITHER);
PLACED(if_less, "mov %edi, %eax; and $3, %eax; cmp $2, %eax", "{disp32} jl" EITHER);
PLACED(if_parity, "test $1, %dil", "jp" EITHER);
PLACED(if_no_count, "mov %edi, %ecx; and $1, %ecx", "jrcxz" EITHER);
PLACED(counted_loop, "mov %edi, %ecx; and $1, %ecx; inc %ecx", "loop" EITHER);
PLACED(jump_register, "lea helper(%rip), %rax", "jmp *%rax");
PLACED(jump_memory, "", "bnd jmp *helper_pointer(%rip)");
PLACED(jump_untracked, "lea helper(%rip), %rax", "notrack jmp *%rax");

SCENARIO(branches)
{
    helper_pointer = helper;
    while (next_round()) {
        for (int i = 0; i < 4; i++)
            TRY(if_less, x % 4 < 2 ? 20 : 10);
        for (int i = 0; i < 2; i++) {
            TRY(if_odd, x % 2 ? 20 : 10);
            TRY(if_parity, x % 2 ? 10 : 20);
            TRY(if_no_count, x % 2 ? 10 : 20);
            TRY(counted_loop, x % 2 ? 20 : 10);
            TRY(short_jump, 20);
        }
        TRY(near_jump, 20);
        TRY(jump_register, x + 5);
        TRY(jump_memory, x + 5);
        TRY(jump_untracked, x + 5);
    }
}

#define SEES_NEXT "; 1: lea 1b(%rip), %rcx; sub %rcx, %rax"

PLACED(direct_call, "", "call own_return_address" SEES_NEXT);
PLACED(register_call, "lea own_return_address(%rip), %r11", "call *%r11" SEES_NEXT);
PLACED(memory_call, "", "call *helper_pointer(%rip); inc %rax");
PLACED(indexed_call, "lea helper_pointer-24(%rip), %rdx; mov $2, %ecx", "call *8(%rdx,%rcx,8)");
PLACED(call_to_next, "", "call 1f; 1: pop %rax; lea 1b(%rip), %rcx; sub %rcx, %rax");
PLACED(plain_return, "mov %rdi, %rax", "ret");
PLACED(prefixed_return, "mov %rdi, %rax", "rep ret");

long traced_pop_argument(long x), push_argument(long x), traced_stack_call(long x),
    push_callee(long x);
__asm__(ASM_FUNCTION(traced_pop_argument, "ret $8"));
__asm__(ASM_FUNCTION(push_argument, "mov %rdi, %rax; push %rax; call traced_pop_argument; ret"));
__asm__(ASM_FUNCTION(traced_stack_call, "call *8(%rsp); ret"));
__asm__(ASM_FUNCTION(push_callee, "push helper_pointer(%rip); call traced_stack_call;"
                                  "pop %rcx; ret"));

SCENARIO(calls_and_returns)
{
    helper_pointer = helper;
    while (next_round()) {
        TRY(direct_call, 0);
        TRY(register_call, 0);
        TRY(memory_call, x + 6);
        TRY(indexed_call, x + 5);
        TRY(call_to_next, 0);
        TRY(plain_return, x);
        TRY(prefixed_return, x);
        struct expected_call *call = expect_call("traced_stack_call", 1);
        REQUIRE(expect_return(call, push_callee(1)) == 6);
    }
}

SCENARIO(return_that_pops_an_argument)
{
    while (next_round()) {
        struct expected_call *call = expect_call("traced_pop_argument", fresh_number());
        REQUIRE(expect_return(call, push_argument(call->argument)) == call->argument);
        call_leaf(1);
    }
}

PLACED(system_call, "mov $39, %eax", "syscall");
PLACED(flags, "stc", "pushf; pop %rax; and $0x501, %eax");
PLACED(landing_pad, "", "endbr64; mov %rdi, %rax");
PLACED(shadow_stack_pointer, "mov $0, %eax", "rdsspq %rax; mov %rdi, %rax");
PLACED(long_nop, "",
       ".byte 0x66,0x66,0x66,0x66,0x66,0x66,0x2e,0x0f,0x1f,0x84,0,0,0,0,0;"
       "mov %rdi, %rax");
PLACED(repeated, "lea vector(%rip), %rsi; mov $8, %ecx", "rep lodsq");

SCENARIO(oddities)
{
    while (next_round()) {
        TRY(system_call, getpid());
        TRY(flags, 1); /* the carry, and neither the trap flag nor the direction */
        TRY(landing_pad, x);
        TRY(shadow_stack_pointer, x);
        TRY(long_nop, x);
        TRY(repeated, 88);
    }
}

char *locked_page;
static volatile long fault_pc, fault_address, faults;

/* Mends what it can and has the instruction run again. Otherwise it skips two bytes. */
static void mend(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    fault_pc = registers[REG_RIP];
    fault_address = (long)info->si_addr;
    faults++;
    if (number == SIGSEGV)
        mprotect(locked_page, 4096, PROT_READ);
    else if (number == SIGFPE)
        registers[REG_RCX] = 1;
    else
        registers[REG_RIP] += 2;
}

PLACED(bad_load, "mov locked_page(%rip), %rdx", "mov 8(%rdx), %rax");
PLACED(bad_call, "mov locked_page(%rip), %rdx", "call *(%rdx); inc %rax");
PLACED(bad_division, "mov %rdi, %rax; mov $0, %edx; mov $0, %ecx", "div %rcx");
PLACED(bad_opcode, "", "ud2; mov %rdi, %rax");

static bool is_in(long pc, long (*function)(long))
{
    return pc > (long)function && pc < (long)function + 32;
}

#define TRY_FAULT(name, expected, address)                            \
    do {                                                              \
        long x = fresh_number();                                      \
        faults = 0;                                                   \
        mprotect(locked_page, 4096, PROT_NONE);                       \
        struct expected_call *call = expect_call("traced_" #name, x); \
        REQUIRE(expect_return(call, enter_##name(x)) == (expected));  \
        REQUIRE(faults == 1 && fault_pc == (long)traced_##name);      \
        REQUIRE(fault_address == (long)(address));                    \
        mprotect(locked_page, 4096, PROT_NONE);                       \
        expect_return(expect_call("traced_nothing", x), ANY);         \
        REQUIRE(return_to_##name(x) == (expected));                   \
        REQUIRE(faults == 2 && is_in(fault_pc, return_to_##name));    \
        REQUIRE(fault_address == (long)(address));                    \
    } while (0)

static void prepare_faults(void)
{
    locked_page = map_pages(4096, PROT_READ | PROT_WRITE);
    ((long *)locked_page)[0] = (long)helper;
    ((long *)locked_page)[1] = 99;
    handle_signal(SIGSEGV, mend, 0);
    handle_signal(SIGFPE, mend, 0);
    handle_signal(SIGILL, mend, 0);
}

SCENARIO(fault_and_retry)
{
    prepare_faults();
    while (next_round()) {
        TRY_FAULT(bad_load, 99, locked_page + 8);
        TRY_FAULT(bad_call, x + 6, locked_page);
        TRY_FAULT(bad_division, x, fault_pc);
    }
}

SCENARIO(fault_and_skip)
{
    prepare_faults();
    while (next_round())
        TRY_FAULT(bad_opcode, x, fault_pc);
}
