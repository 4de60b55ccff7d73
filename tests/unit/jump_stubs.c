/* Stubs, run in this process. */
#include "jump_rig.h"

#include <linux/futex.h>
#include <signal.h>
#include <ucontext.h>

enum {
    ENTRY_ID = 1,
    EXIT_ID
};

/* RIG_SUM with an entry and an exit. */
struct traced {
    struct rig rig;
    struct form forms[2];
    struct section sections[2];
    struct tap taps[2];
    rig_function *call;
};

static void traced_open(struct traced *traced, const struct read *reads, size_t count)
{
    static const struct read result[] = {RIG_RESULT};
    rig_open(&traced->rig);
    CHECK(!form_init(&traced->forms[0], &(struct phase){.reads = reads, .read_count = count}, NULL,
                     NULL));
    CHECK(!form_init(&traced->forms[1], &(struct phase){.reads = result, .read_count = 1}, NULL,
                     NULL));
    for (int i = 0; i < 2; i++) {
        traced->sections[i] = (struct section){.form = &traced->forms[i]};
        traced->taps[i] = (struct tap){TAP_ENTRY + i, traced->rig.code + 4 * i, ENTRY_ID + i,
                                       &traced->sections[i], .section_count = 1};
    }
    traced->call = rig_patch(&traced->rig, CODE(RIG_SUM), traced->taps, 2);
}

/* From now on only calls whose first argument, which must be the first read, is 0 are logged. */
static void traced_sieve(struct traced *traced)
{
    static struct sieve_test is_zero = {SIEVE_EQUAL, .left = {RIG_WORD(0), .mask = UINT64_MAX}};
    static const struct sieve sieve = {&is_zero, 1, 1};
    traced->forms[0].slots[0].is_early = true;
    traced->taps[0].sieve = &sieve;
    traced->taps[0].mark_salt = traced->taps[1].mark_salt = check_random() | 1;
    traced->taps[0].can_reenter = traced->taps[1].can_reenter = check_random() % 2;
    rig_patch(&traced->rig, CODE(RIG_SUM), traced->taps, 2);
}

static void traced_close(struct traced *traced)
{
    form_free(&traced->forms[0]);
    form_free(&traced->forms[1]);
    rig_close(&traced->rig);
}

static uint64_t word_of(struct bytes bytes)
{
    struct cursor cursor = cursor_over(bytes);
    return cursor_fixed(&cursor, bytes.len);
}

/* Makes a call, checks its exit, and gives the inputs of its entry. */
static void traced_call(struct traced *traced, long a, long b, struct bytes *inputs)
{
    uint64_t before = arch_ticks();
    CHECK_EQ(traced->call(a, b, 0), (uint64_t)a + b);
    struct record_header entry = {0}, exit = {0};
    struct bytes result;
    CHECK(form_inputs(&traced->forms[0], rig_take(&traced->rig, &entry), tap_header_size(TAP_ENTRY),
                      inputs));
    CHECK(form_inputs(&traced->forms[1], rig_take(&traced->rig, &exit),
                      tap_header_size(TAP_LEAVING), &result));
    CHECK(entry.id == ENTRY_ID && exit.id == EXIT_ID && entry.frame == exit.frame);
    CHECK(before <= entry.ticks && entry.ticks <= exit.ticks && exit.ticks <= arch_ticks());
    CHECK_EQ(word_of(result), (uint64_t)a + b);
}

TEST(records_survive_many_laps_of_the_ring)
{
    const struct read reads[] = {RIG_ARG1, RIG_ARG2};
    struct traced traced;
    traced_open(&traced, reads, COUNT(reads));
    for (long i = 0; i < 2000; i++) {
        struct bytes inputs[COUNT(reads)];
        traced_call(&traced, i, -3 * i, inputs);
        CHECK(word_of(inputs[0]) == (uint64_t)i && word_of(inputs[1]) == (uint64_t)(-3 * i));
    }
    traced_close(&traced);
}

TEST(memory_is_read_up_to_the_first_bad_page_and_never_faults)
{
    const struct read reads[] = {
        RIG_ARG1,
        RIG_ARG2,
        {READ_STRING, .a = RIG_WORD(0), .size = 100},
        {READ_MEMORY, .a = RIG_WORD(0), .number = 1, .size = 12},
        {READ_COUNTED, .a = RIG_WORD(0), .b = {1, 0, 4, true}, .stride = 2, .size = 40},
    };
    char *pages = rig_map(3 * ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE);
    char *edge = pages + 2 * ARCH_PAGE_SIZE;
    memset(pages, 'x', 2 * ARCH_PAGE_SIZE);
    memcpy(pages + ARCH_PAGE_SIZE - 3, "across", 7);
    mprotect(edge, ARCH_PAGE_SIZE, PROT_NONE);
    const struct {
        const char *pointer;
        long count;
        size_t string, memory, counted;
    } cases[] = {
        {pages, 3, 100, 12, 6},
        {pages, -1, 100, 12, 0},
        {pages, INT32_MAX, 100, 12, 40},
        {edge - 5, 9, 5, 4, 5},
        {edge, 9, 0, 0, 0},
        {NULL, 9, 0, 0, 0},
        {(char *)8, 9, 0, 0, 0},
        {(char *)-8, 9, 0, 0, 0},
        {(char *)(1L << 55), 9, 0, 0, 0},
        {pages + ARCH_PAGE_SIZE - 3, 4, 11, 12, 8},
    };
    struct traced traced;
    traced_open(&traced, reads, COUNT(reads));
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        __auto_type each = &cases[i / 2];
        struct bytes inputs[COUNT(reads)];
        traced_call(&traced, (long)each->pointer, each->count, inputs);
        CHECK_EQ(inputs[2].len, each->string);
        CHECK_EQ(inputs[3].len, each->memory);
        CHECK_EQ(inputs[4].len, each->counted);
        for (int read = 2; read < 5; read++)
            CHECK(!inputs[read].len ||
                  memcmp(inputs[read].data, each->pointer + (read == 3), inputs[read].len) == 0);
    }
    traced_close(&traced);
}

TEST(a_thread_that_blocks_faults_remembers_no_page)
{
    const struct read reads[] = {RIG_ARG1, {READ_MEMORY, .a = RIG_WORD(0), .size = 8}};
    struct bytes inputs[COUNT(reads)];
    sigset_t faults, old;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigprocmask(SIG_BLOCK, &faults, &old);
    struct traced traced;
    traced_open(&traced, reads, COUNT(reads));
    void *page = rig_map(ARCH_PAGE_SIZE, PROT_READ);
    traced_call(&traced, (long)page, 0, inputs);
    CHECK_EQ(inputs[1].len, 8);
    munmap(page, ARCH_PAGE_SIZE);
    traced_call(&traced, (long)page, 0, inputs);
    CHECK_EQ(inputs[1].len, 0);
    traced_close(&traced);
    sigprocmask(SIG_SETMASK, &old, NULL);
}

TEST(addresses_are_computed_as_the_plan_says)
{
    static const uint8_t table[] = {10, 11, 12, 13, 14, 15, 16, 17, 18};
    const struct {
        enum operation operation;
        long a, b, index;
    } cases[] = {
        {OPERATION_ADD, 2, 3, 5},
        {OPERATION_SUBTRACT, 7, 3, 4},
        {OPERATION_MULTIPLY, -2, -3, 6},
        {OPERATION_AND, 6, 3, 2},
        {OPERATION_OR, 6, 3, 7},
        {OPERATION_XOR, 6, 3, 5},
        {OPERATION_SHIFT_LEFT, 1, 3, 8},
        {OPERATION_SHIFT_LEFT, 1, 64, 0},
        {OPERATION_SHIFT_RIGHT, -1, 62, 3},
        {OPERATION_SHIFT_RIGHT, -1, 1L << 32, 0},
        {OPERATION_SHIFT_RIGHT_SIGNED, 16, 2, 4},
        {OPERATION_SHIFT_RIGHT_SIGNED, 16, 66, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const struct read reads[] = {
            RIG_ARG1,
            RIG_ARG2,
            {READ_COMPUTE, cases[i].operation, RIG_WORD(0), RIG_WORD(1), .size = 8},
            {READ_CONSTANT, .number = (intptr_t)table, .size = 8},
            {READ_JOIN, .a = {3, 0, 3, false}, .b = {3, 3, 5, false}, .size = 8},
            {READ_COMPUTE, OPERATION_ADD, RIG_WORD(2), RIG_WORD(4), .size = 8},
            {READ_MEMORY, .a = RIG_WORD(5), .size = 1},
        };
        struct traced traced;
        struct bytes inputs[COUNT(reads)];
        traced_open(&traced, reads, COUNT(reads));
        traced_call(&traced, cases[i].a, cases[i].b, inputs);
        CHECK_EQ(word_of(inputs[6]), table[cases[i].index]);
        traced_close(&traced);
    }
}

TEST(a_full_ring_drops_counts_and_marks_the_gap)
{
    struct traced traced;
    traced_open(&traced, NULL, 0);
    for (int i = 0; i < 1000; i++)
        traced.call(i, 0, 0);
    struct record_header header = {0};
    struct gap gap;
    CHECK(ring_look(&traced.rig.ring, &gap) && !gap.entries);
    uint64_t entries = 0;
    while (ring_has_more(&traced.rig.ring) && rig_take(&traced.rig, &header).len)
        entries += header.id == ENTRY_ID;
    remote_addr frame = header.frame;

    traced.call(0, 0, 0);
    struct bytes record = rig_take(&traced.rig, &header);
    CHECK(header.id == 0 && header.frame == frame);
    gap = ring_gap(&traced.rig.ring, word_of(bytes_from(record, RECORD_EXTRA)), header.frame);
    CHECK(entries > 50 && entries + gap.entries == 1000);
    CHECK(rig_take(&traced.rig, &header).len && header.id == ENTRY_ID);
    traced_close(&traced);
}

TEST(stubs_do_nothing_without_a_tracer_or_a_ring)
{
    struct traced traced;
    struct record_header header;
    traced_open(&traced, NULL, 0);
    traced.rig.beacon.owner = FUTEX_OWNER_DIED;
    CHECK_EQ(traced.call(1, 2, 0), 3);
    traced.rig.beacon.owner = 0;
    rig_use_ring(0);
    CHECK_EQ(traced.call(1, 2, 0), 3);
    CHECK(!rig_take(&traced.rig, &header).len);
    traced_close(&traced);
}

TEST(a_scribbled_ring_harms_neither_side)
{
    const struct read reads[] = {RIG_ARG1, {READ_STRING, .a = RIG_WORD(0), .size = 200}};
    struct traced traced;
    traced_open(&traced, reads, COUNT(reads));
    struct ring_reader *ring = &traced.rig.ring;
    size_t damaged = 0;
    for (int round = 0; round < 3000; round++) {
        CHECK_EQ(traced.call((long)"some text", 0, 0) != 0, true);
        size_t at = round % 2 ? check_below(RING_WARY / 4) * 4
                              : RING_DATA + (ring->tail % RIG_RING_SIZE) + check_below(12) * 4;
        memcpy((char *)ring->shared + at, &(uint32_t){check_random() >> check_below(64)}, 4);
        struct gap gap;
        bool is_sound = ring_look(ring, &gap);
        while (is_sound && ring_has_more(ring)) {
            struct record_header header;
            struct bytes inputs[COUNT(reads)] = {0};
            const uint8_t *record = ring_peek_after(ring, 0, &header);
            is_sound = record && (header.id != ENTRY_ID ||
                                  form_inputs(traced.forms, bytes_of(record, header.size),
                                              tap_header_size(TAP_ENTRY), inputs));
            CHECK(!is_sound || !inputs[1].len ||
                  inputs[1].data + inputs[1].len <= record + header.size);
            ring->tail += is_sound ? header.size : 0;
        }
        damaged += !is_sound;
        is_sound ? ring_release(ring) : (void)ring_recover(ring);
    }
    CHECK(damaged > 100);
    traced_close(&traced);
}

TEST(rejected_calls_are_counted_in_batches)
{
    const struct read reads[] = {RIG_ARG1};
    struct traced traced;
    struct bytes input;
    traced_open(&traced, reads, COUNT(reads));
    traced_sieve(&traced);
    const struct rejections *told = &traced.rig.ring.shared->rejections[ENTRY_ID];
    for (long made = 1; made < 2000; made++) {
        CHECK_EQ(traced.call(made, 2, 0), made + 2);
        CHECK(told->id == ENTRY_ID && told->count <= made && made - told->count < 128);
        CHECK(!ring_has_news(&traced.rig.ring));
    }
    traced_call(&traced, 0, 2, &input);
    traced_close(&traced);
}

/* What a thread would be given if it were taken out of the stub after each of its instructions. */
static struct {
    struct rig *rig;
    struct regs own;
    uint64_t head;
    size_t steps;
    bool is_rejected;
} stepping;

static void regs_of(const ucontext_t *context, struct regs *out)
{
    const greg_t *in = context->uc_mcontext.gregs;
    out->gp = (struct user_regs_struct){.rax = in[REG_RAX],
                                        .rbx = in[REG_RBX],
                                        .rcx = in[REG_RCX],
                                        .rdx = in[REG_RDX],
                                        .rsi = in[REG_RSI],
                                        .rdi = in[REG_RDI],
                                        .r8 = in[REG_R8],
                                        .r9 = in[REG_R9],
                                        .r10 = in[REG_R10],
                                        .r11 = in[REG_R11],
                                        .rsp = in[REG_RSP],
                                        .rip = in[REG_RIP],
                                        .eflags = in[REG_EFL],
                                        .orig_rax = -1};
}

static void check_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct rig *rig = stepping.rig;
    struct regs regs;
    CHECK(arch_is_signal_context(context, (uintptr_t)context));
    regs_of(context, &regs);
    if (arch_pc(&regs) == rig->code) {
        stepping.own = regs;
        stepping.head = rig->ring.shared->head;
    }
    if (arch_pc(&regs) - (uintptr_t)rig->arena >= RIG_CODE_AT)
        return;
    struct stub_place place;
    struct stub_stack stack;
    for (size_t i = 0; i < COUNT(stack.words); i++) /* not memcpy: a sanitizer would object */
        __asm__("mov (%1), %0" : "=r"(stack.words[i]) : "r"(arch_sp(&regs) + 8 * i));
    CHECK(arch_stub_leave(buffer_bytes(&rig->stub), rig->stub_at, &stack, &regs, &place));
    if (place.pc != rig->code)
        return;
    CHECK(memcmp(&regs, &stepping.own, sizeof regs) == 0);
    CHECK_EQ(place.passed > TAP_ENTRY && !stepping.is_rejected,
             rig->ring.shared->head != stepping.head);
    remote_addr again = arch_stub_enter(buffer_bytes(&rig->stub), rig->stub_at, place);
    CHECK(again && (again <= rig->stub_at + STUB_ALIGNMENT + 1) == (place.passed <= TAP_ENTRY));
    stepping.steps++;
}

TEST(a_tap_can_be_left_at_every_instruction)
{
    const struct read reads[] = {RIG_ARG1, {READ_STRING, .a = RIG_WORD(0), .size = 64}, RIG_ARG2};
    struct traced traced;
    traced_open(&traced, reads, COUNT(reads));
    stepping.rig = &traced.rig;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = check_step, .sa_flags = SA_SIGINFO}, 0);
    for (int round = 0; round < 16; round++) {
        if (round == 8)
            traced_sieve(&traced);
        stepping.is_rejected = round >= 8 && round % 4;
        const char *text = round >= 8 && !stepping.is_rejected ? NULL : "a string of some length";
        uint64_t flags = 0x100 | (check_random() & 0x8d5);
        __asm__ volatile("sub $128, %%rsp; push %2; popf; call *%1; push $0; popf; add $128, %%rsp"
                         : "+D"(text)
                         : "r"(traced.call), "r"(flags)
                         : "rax", "cc", "memory");
    }
    CHECK(stepping.steps > 800);
    traced_close(&traced);
}
