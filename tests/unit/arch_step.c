/* A displaced instruction does from its slot what it does in place. The code is run here. */
#include "arch/code.h"
#include "check.h"

#include <sys/mman.h>

#define CODE(text) bytes_of(text, sizeof(text) - 1)

enum {
    DATA_AT = 0x100,
    SLOT_AT = 0x800
};

typedef uint64_t function(uint64_t);

static uint8_t *page_with(struct bytes code)
{
    uint8_t *page = mmap(NULL, ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code.data, code.len);
    memcpy(page + DATA_AT, &(uintptr_t){(uintptr_t)page + 0x10}, sizeof(uintptr_t));
    return page;
}

static uint64_t call(const uint8_t *code, uint64_t argument)
{
    return ((function *)(uintptr_t)code)(argument); /* NOLINT(performance-no-int-to-ptr) */
}

/* Each result is given less the page's address if `relative`. */
static void check_displaced(struct bytes code, uint64_t argument, uint64_t wanted, bool relative)
{
    uint8_t *page = page_with(code);
    uint64_t base = relative ? (uintptr_t)page : 0;
    struct step_plan plan;
    CHECK_EQ(call(page, argument) - base, wanted);
    CHECK_OK(arch_plan_step(code, (uintptr_t)page, (uintptr_t)page + SLOT_AT, &plan));
    memcpy(page + SLOT_AT, plan.code, plan.size);
    page[0] = ARCH_TRAP;
    CHECK_EQ(call(page + SLOT_AT, argument) - base, wanted);
    CHECK_EQ(plan.stations[0].pc, (uintptr_t)page);
    CHECK(!plan.stations[0].done);
    munmap(page, ARCH_PAGE_SIZE);
}

TEST(plain_instruction)
{
    check_displaced(CODE("\x48\x8d\x47\x05\xc3"), 37, 42, false); /* lea 5(%rdi), %rax; ret */
}

TEST(operand_relative_to_the_instruction)
{
    check_displaced(CODE("\x48\x8b\x05\xf9\0\0\0\xc3"), 0, 0x10, true); /* mov DATA, %rax; ret */
}

TEST(relative_operand_before_an_immediate)
{
    /* movb $7, DATA; movzbl DATA, %eax; ret */
    check_displaced(CODE("\xc6\x05\xf9\0\0\0\x07\x0f\xb6\x05\xf2\0\0\0\xc3"), 0, 7, false);
}

TEST(jump)
{
    check_displaced(CODE("\xeb\x01\xcc\x89\xf8\xc3"), 9, 9, false);
}

/* The callee, at 0x10, returns its return address. */
#define CALLEE "\x48\x8b\x04\x24\xc3"

TEST(a_callee_finds_the_programs_own_return_address)
{
    check_displaced(CODE("\xe8\x0b\0\0\0\xc3\0\0\0\0\0\0\0\0\0\0" CALLEE), 0, 5, true);
    check_displaced(CODE("\xff\x15\xfa\0\0\0\xc3\0\0\0\0\0\0\0\0\0" CALLEE), 0, 6, true);
}

TEST(both_ways_of_a_branch_have_a_station)
{
    struct step_plan plan;
    CHECK_OK(arch_plan_step(CODE("\x74\x20"), 0x1000, 0x9000, &plan));
    CHECK_EQ(plan.station_count, 3);
    CHECK_EQ(plan.stations[1].pc, 0x1002);
    CHECK_EQ(plan.stations[2].pc, 0x1022);
}

TEST(a_slot_out_of_reach_is_refused)
{
    struct step_plan plan;
    CHECK_ERROR(arch_plan_step(CODE("\x90"), 0x1000, UINT64_C(1) << 40, &plan), "too far");
}

TEST(instructions_that_capstone_lacks)
{
    const struct {
        struct bytes code;
        remote_addr operand;
    } cases[] = {
        {CODE("\xc5\xfb\x93\xc0"), 0},                            /* kmovd */
        {CODE("\x62\xf3\x7d\x20\x3f\x05\x10\0\0\0\x00"), 0x101b}, /* vpcmpeqb */
        {CODE("\xf3\x48\x0f\x1e\xc8"), 0},                        /* rdssp */
        {CODE("\x0f\xb9\x40\x01"), 0},                            /* ud1 */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct instruction found;
        CHECK(arch_decode(cases[i].code, 0x1000, &found));
        CHECK_EQ(found.length, cases[i].code.len);
        CHECK_EQ(found.operand, cases[i].operand);
    }
}

TEST(a_system_calls_number_is_followed_through_moves)
{
    const long wanted[] = {14};
    code_matches found = {0};
    /* mov $14, %r8d; mov %r8d, %eax; syscall; mov $15, %eax; syscall */
    arch_find_syscalls(CODE("\x41\xb8\x0e\0\0\0\x44\x89\xc0\x0f\x05\xb8\x0f\0\0\0\x0f\x05"), 0x1000,
                       wanted, 1, &found);
    CHECK(found.len > 0);
    vec_foreach(match, &found)
        CHECK_EQ(match->address, 0x1009);
    vec_free(&found);
}

TEST(an_idiom_is_found_wherever_it_is)
{
    static const uint8_t move[] = {0xbf, 14, 0, 0, 0}; /* mov $14, %edi */
    size_t total = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = check_below(80), next = 0;
        AUTO_FREE uint8_t *code = xmalloc(size);
        for (size_t i = 0; i < size; i++)
            code[i] = move[check_below(sizeof move)];
        code_matches found = {0};
        arch_find_first_arguments(bytes_of(code, size), 0, 14, &found);
        for (size_t at = 0; at + sizeof move <= size; at++)
            if (!memcmp(code + at, move, sizeof move))
                CHECK(next < found.len && found.items[next++].address == at);
        CHECK_EQ(found.len, next);
        total += next;
        vec_free(&found);
    }
    CHECK(total > 1000);
}
