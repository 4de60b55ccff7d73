/* A thread's side of stubs: its ring, and the ways out of a stub and into one. */
#include "arch/x86_64/decode.h"
#include "arch/x86_64/jump_frame.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <x86intrin.h>

#define CHECK_OFFSET(type, field, offset) _Static_assert(offsetof(type, field) == (offset), #field)
CHECK_OFFSET(struct ring_header, limit, RING_LIMIT);
CHECK_OFFSET(struct ring_header, dropped, RING_DROPPED);
CHECK_OFFSET(struct ring_header, dropped_frame, RING_DROPPED_FRAME);
CHECK_OFFSET(struct ring_header, noted, RING_NOTED);
CHECK_OFFSET(struct ring_header, gave_up, RING_GAVE_UP);
CHECK_OFFSET(struct ring_header, waited, RING_WAITED);
CHECK_OFFSET(struct ring_header, tail, RING_TAIL);
CHECK_OFFSET(struct ring_header, waiting, RING_WAITING);
CHECK_OFFSET(struct ring_header, wary, RING_WARY);
CHECK_OFFSET(struct ring_header, has_pages, RING_HAS_PAGES);
CHECK_OFFSET(struct record_header, ticks, RECORD_TICKS);
CHECK_OFFSET(struct record_header, frame, RECORD_FRAME);
CHECK_OFFSET(struct beacon, dozing, BEACON_DOZING);
CHECK_OFFSET(struct beacon, bell, BEACON_BELL);
CHECK_OFFSET(struct stub_arena_header, beacon, STUB_ARENA_BEACON);
CHECK_OFFSET(struct stub_arena_header, tables, STUB_ARENA_TABLES);
CHECK_OFFSET(struct stub_arena_header, capacity, STUB_ARENA_CAPACITY);
CHECK_OFFSET(struct stub_arena_header, stride, STUB_ARENA_STRIDE);
CHECK_OFFSET(struct stub_arena_header, patience, STUB_ARENA_PATIENCE);
_Static_assert(sizeof(struct ring_header) == RING_DATA, "the records follow it");

enum {
    FLAGS_OF_LAHF = 0xd5,
    FLAG_TRAP = 0x100,
    FLAG_OVERFLOW = 0x800,
};

const char *arch_stub_obstacle(void)
{
    unsigned eax, ebx, ecx, edx;
    if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
        return "stubs need FSGSBASE, which takes Linux 5.9 and a processor that has it";
    if (!__get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) || !(edx & 1 << 8))
        return "this processor's time stamp counter is not invariant";
    return NULL;
}

uint64_t arch_ticks(void)
{
    _mm_lfence();
    uint64_t ticks = __rdtsc();
    _mm_lfence();
    return ticks;
}

const uint64_t (*arch_stub_syscalls(size_t *count))[7]
{
    static const uint64_t calls[][7] = {
        {SYS_futex, ARCH_PAGE_SIZE, FUTEX_WAKE, 1},
        {SYS_futex, ARCH_PAGE_SIZE, FUTEX_WAIT, 0, ARCH_PAGE_SIZE},
        {SYS_rt_sigprocmask, UINT32_MAX, ARCH_PAGE_SIZE, 0, 8},
        {SYS_rt_sigprocmask, 0, 0, ARCH_PAGE_SIZE, 8},
    };
    *count = COUNT(calls);
    return calls;
}

struct bytes arch_stub_routines(void)
{
    return bytes_of(x86_routines, x86_routine_offset(x86_routines_end) - STUB_ROUTINES_AT);
}

size_t arch_stub_stop_offset(void)
{
    return x86_routine_offset(x86_stop);
}

remote_addr arch_thread_ring(const struct regs *regs)
{
    return regs->gp.gs_base % ARCH_PAGE_SIZE == RING_TAG ? regs->gp.gs_base - RING_TAG : 0;
}

void arch_set_thread_ring(struct regs *regs, remote_addr ring)
{
    regs->gp.gs_base = ring ? ring + RING_TAG : 0;
}

bool arch_ring_register_taken(const struct regs *regs)
{
    return regs->gp.gs || (regs->gp.gs_base && !arch_thread_ring(regs));
}

remote_addr arch_stub_address(const struct regs *regs, remote_addr arena,
                              const struct stub_stack *stack)
{
    if (regs->gp.rip - arena >= STUB_FIRST_AT)
        return regs->gp.rip;
    /* A routine counts as its call, but a stop that is over counts as what follows. */
    return stack->words[0] - (regs->gp.rip != arena + arch_stub_stop_offset() + 1);
}

/* Sets `out` to the station `index`, unless there is none. */
static bool station_at(struct bytes stub, size_t index, struct station *out)
{
    struct stub_header header;
    memcpy(&header, stub.data, sizeof header);
    size_t at = header.stations_at + index * sizeof *out;
    if (index >= header.station_count || at + sizeof *out > stub.len)
        return false;
    memcpy(out, stub.data + at, sizeof *out);
    return true;
}

static remote_addr station_pc(struct bytes stub, const struct station *station)
{
    struct stub_header header;
    memcpy(&header, stub.data, sizeof header);
    return header.window.code.start + station->pc;
}

static void restore(struct user_regs_struct *gp, enum frame_state state, const uint64_t *frame)
{
    if (state >= STATE_WIDE) {
        gp->rcx = frame[FRAME_RCX / 8];
        gp->rsi = frame[FRAME_RSI / 8];
        gp->rdi = frame[FRAME_RDI / 8];
        gp->r8 = frame[FRAME_R8 / 8];
        gp->r9 = frame[FRAME_R9 / 8];
        gp->r10 = frame[FRAME_R10 / 8];
        gp->r11 = frame[FRAME_R11 / 8];
    }
    if (state >= STATE_NARROW) {
        uint64_t flags = frame[FRAME_FLAGS / 8];
        gp->eflags &= ~(uint64_t)(FLAGS_OF_LAHF | FLAG_OVERFLOW);
        gp->eflags |= (flags >> 8 & FLAGS_OF_LAHF) | (flags & 1 ? FLAG_OVERFLOW : 0);
    }
    if (state >= STATE_SAVED) {
        gp->rax = frame[FRAME_RAX / 8];
        gp->rdx = frame[FRAME_RDX / 8];
        gp->rbx = frame[FRAME_RBX / 8];
    }
    if (state >= STATE_OPENED)
        gp->rsp += FRAME_SIZE;
}

bool arch_stub_leave(struct bytes stub, remote_addr at, const struct stub_stack *stack,
                     struct regs *regs, struct stub_place *out)
{
    bool in_routine = regs->gp.rip - at >= stub.len;
    remote_addr arena = regs->gp.rip & -(remote_addr)ARCH_PAGE_SIZE;
    uint64_t offset = (in_routine ? arch_stub_address(regs, arena, stack) : regs->gp.rip) - at;
    struct station found, next;
    if (!station_at(stub, 0, &found) || found.offset > offset)
        return false;
    for (size_t i = 1; station_at(stub, i, &next) && next.offset <= offset; i++)
        found = next;

    restore(&regs->gp, found.state, stack->words + in_routine);
    regs->gp.rsp += 8 * (found.pushed + in_routine);
    regs->gp.rip = station_pc(stub, &found);
    if (in_routine)
        regs->gp.orig_rax = -1; /* a routine's system call is not to be restarted */
    *out = (struct stub_place){regs->gp.rip, found.passed,
                               found.state == STATE_CLEAN ? TAP_KINDS : found.tap};
    return true;
}

remote_addr arch_stub_enter(struct bytes stub, remote_addr at, struct stub_place place)
{
    struct station station;
    for (size_t i = 0; station_at(stub, i, &station); i++)
        if (station.state == STATE_CLEAN && station_pc(stub, &station) == place.pc &&
            station.tap >= place.passed)
            return at + station.offset;
    return 0;
}

bool arch_is_stepping(const struct regs *regs)
{
    return regs->gp.eflags & FLAG_TRAP;
}

bool arch_is_plain_return(struct bytes code)
{
    struct instruction what;
    return arch_decode(code, 0, &what) && code.data[what.opcode_at] == 0xc3;
}

#define CONTEXT_WORD(name) (offsetof(ucontext_t, uc_mcontext.gregs[name]) / 8)

/* The kernel writes the selectors, and puts the floating-point state just above the frame. */
bool arch_is_signal_context(const uint64_t words[ARCH_SIGNAL_CONTEXT_WORDS], remote_addr address)
{
    uint64_t fpregs = words[offsetof(ucontext_t, uc_mcontext.fpregs) / 8];
    return words[CONTEXT_WORD(REG_CSGSFS)] == 0x002b000000000033 && fpregs % 64 == 0 &&
           fpregs - address < 1024;
}

/* The number is that of the thread's last exception; 3 is a breakpoint's, and 0 also means none. */
bool arch_context_may_be_fault(const uint64_t words[ARCH_SIGNAL_CONTEXT_WORDS])
{
    return words[CONTEXT_WORD(REG_TRAPNO)] > 3;
}

bool arch_faults_unmarked(struct bytes code)
{
    const cs_insn *decoded = x86_disassemble(code, 0);
    return decoded && (decoded->id == X86_INS_DIV || decoded->id == X86_INS_IDIV);
}

remote_addr arch_context_pc_address(remote_addr context)
{
    return context + 8 * CONTEXT_WORD(REG_RIP);
}
