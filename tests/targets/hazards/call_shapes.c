/* Control flow in which entries and returns do not come in plain pairs. */
#include "hazard.h"

#include <setjmp.h>

long traced_first(long x), traced_ping(long n), traced_loop(long n), traced_through_plain(long x),
    traced_to_libc(long x), twice_in_a_row(long x);

__asm__(ASM_FUNCTION(traced_first, "inc %rdi; jmp traced_second"));
__asm__(ASM_FUNCTION(traced_second, "inc %rdi; lea traced_leaf(%rip), %rax; jmp *%rax"));
__asm__(ASM_FUNCTION(traced_through_plain, "inc %rdi; jmp plain_step"));
__asm__(ASM_FUNCTION(plain_step, "inc %rdi; jmp traced_leaf"));
__asm__(ASM_FUNCTION(traced_to_libc, "neg %rdi; jmp labs@PLT"));

SCENARIO(tail_calls)
{
    while (next_round()) {
        for (int i = 0; i < 3; i++) {
            long x = fresh_number() * 10;
            struct expected_call *first = expect_call("traced_first", x);
            struct expected_call *second = expect_call("traced_second", x + 1);
            struct expected_call *third = expect_call("traced_leaf", x + 2);
            expect_return(first, expect_return(second, expect_return(third, traced_first(x))));
            REQUIRE(first->result == mix(x + 2));

            first = expect_call("traced_through_plain", x + 3);
            second = expect_call("traced_leaf", x + 5);
            expect_return(first, expect_return(second, traced_through_plain(x + 3)));
            REQUIRE(first->result == mix(x + 5));

            REQUIRE(CALL(traced_to_libc, x) == x);
        }
    }
}

__asm__(ASM_FUNCTION(traced_ping, "dec %rdi; jns traced_pong; mov $1, %eax; ret"));
__asm__(ASM_FUNCTION(traced_pong, "dec %rdi; jns traced_ping; mov $2, %eax; ret"));

SCENARIO(mutual_tail_calls)
{
    while (next_round()) {
        struct expected_call *calls[10];
        for (int i = 0; i < 10; i++)
            calls[i] = expect_call(i % 2 ? "traced_pong" : "traced_ping", 9 - i);
        REQUIRE(traced_ping(9) == 2);
        for (int i = 0; i < 10; i++)
            expect_return(calls[i], 2);
    }
}

__asm__(ASM_FUNCTION(traced_loop, "1: sub $1, %rdi; test $7, %dil; jnz 1b; mov %rdi, %rax; ret"));

SCENARIO(loop_to_the_first_byte)
{
    while (next_round()) {
        for (int i = 0; i < 10; i++) {
            long x = fresh_number();
            REQUIRE(CALL(traced_loop, x) == ((x - 1) & ~7));
        }
    }
}

TRACED long traced_recurse(long levels)
{
    return levels ? CALL(traced_recurse, levels - 1) + 1 : 0;
}

SCENARIO(ten_thousand_deep)
{
    while (next_round())
        REQUIRE(CALL(traced_recurse, 10000) == 10000);
}

TRACED long traced_fibonacci(long n)
{
    return n < 2 ? n : CALL(traced_fibonacci, n - 1) + CALL(traced_fibonacci, n - 2);
}

SCENARIO(branching_recursion)
{
    while (next_round())
        REQUIRE(CALL(traced_fibonacci, 9) == 34);
}

/* The second call begins at the first one's return address, and with its stack pointer. */
__asm__(ASM_FUNCTION(traced_next, "inc %rdi; mov %rdi, %rax; ret"));
__asm__(ASM_FUNCTION(twice_in_a_row, "call traced_next; call traced_next; ret"));

SCENARIO(back_to_back)
{
    while (next_round()) {
        long x = fresh_number() * 10;
        REQUIRE(twice_in_a_row(x) == x + 2);
        expect_return(expect_call("traced_next", x), x + 1);
        expect_return(expect_call("traced_next", x + 1), x + 2);
    }
}

static jmp_buf landing;

TRACED long traced_never_returns(long x)
{
    longjmp(landing, x);
}

long ends_in_a_call(long x), traced_neighbour(long x);
__asm__(ASM_FUNCTION(
    ends_in_a_call,
    "push %rax; call traced_never_returns") ".pushsection .text\n"
                                            ".globl traced_neighbour; .type traced_neighbour, "
                                            "@function;"
                                            "traced_neighbour: lea 3(%rdi), %rax; nop; ret; .size "
                                            "traced_neighbour, 6; .popsection");

SCENARIO(return_address_is_another_function)
{
    while (next_round()) {
        for (volatile int i = 0; i < 3; i++) {
            if (!setjmp(landing))
                ends_in_a_call(expect_call("traced_never_returns", fresh_number())->argument);
            call_depth = 0;
            REQUIRE(CALL(traced_neighbour, i) == i + 3);
        }
    }
}

__attribute__((cold)) TRACED void complain(void)
{
    call_leaf(1);
}

TRACED long traced_split(long x)
{
    if (x % 2) {
        complain();
        complain();
        return -x;
    }
    return x;
}

SCENARIO(return_from_a_cold_fragment)
{
    while (next_round())
        for (long x = 1; x < 5; x++)
            REQUIRE(CALL(traced_split, x) == (x % 2 ? -x : x));
}

static int compare(const void *a, const void *b)
{
    call_leaf(1);
    return *(const char *)a - *(const char *)b;
}

TRACED long traced_sort(long x)
{
    char letters[] = "tracer";
    qsort(letters, 6, 1, compare);
    return strcmp(letters, "acerrt") == 0 ? x : 0;
}

SCENARIO(callback_from_libc)
{
    while (next_round())
        REQUIRE(CALL(traced_sort, 5) == 5);
}

TRACED long traced_set_errno(long x)
{
    errno = x;
    return -1;
}

SCENARIO(errno_is_kept)
{
    while (next_round())
        REQUIRE(CALL(traced_set_errno, EDOM) == -1 && errno == EDOM);
}
