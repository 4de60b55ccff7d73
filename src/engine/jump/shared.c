#include "engine/jump/shared.h"

#include "base/clock.h"
#include "engine/hold.h"
#include "engine/jump/positions.h"
#include "engine/jump/tolls.h"
#include "engine/stops.h"
#include "tracee/seccomp.h"
#include "tracee/tracee.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    TABLES_SIZE = (sizeof(struct stub_tables) + ARCH_PAGE_SIZE - 1) & -ARCH_PAGE_SIZE,
    MOST_RINGS_IN_ADVANCE = 64,
};

/* A file in memory that both sides have open. */
struct shared_file {
    struct space *space;
    const struct process *process;
    long theirs;
    int ours;
};

struct error *space_unmap(struct space *space, struct span span)
{
    struct injection unmap = {.call = {SYS_munmap, span.start, span.end - span.start}};
    return span.start ? space_syscall(space, NULL, &unmap) : NULL;
}

static void shared_file_free(struct shared_file *file)
{
    struct injection close_theirs = {.call = {SYS_close, file->theirs}};
    if (file->process)
        error_free(space_syscall(file->space, file->process, &close_theirs));
    if (file->ours >= 0)
        close(file->ours);
}

/* Sealed, it cannot be cut short under the tracer's mapping. */
static struct error *shared_file_open(struct shared_file *file, size_t size)
{
    const uint64_t undo[7] = {SYS_close};
    char name[] = SHARED_NAME;
    struct injection create = {{SYS_memfd_create, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING},
                               name,
                               sizeof name,
                               .pointers = 1U << 1,
                               .undo = undo};
    TRY(space_syscall(file->space, NULL, &create));
    pid_t tid = file->space->memory.tid;
    file->process = ((struct thread *)map_get(&file->space->engine->threads, tid))->process;
    file->theirs = create.result;
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%ld", tid, file->theirs);
    file->ours = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->ours < 0 || fcntl(file->ours, F_ADD_SEALS, F_SEAL_SHRINK) != 0 ||
        ftruncate(file->ours, (off_t)size) != 0)
        return error_errno("%s", path);
    return NULL;
}

static struct error *shared_file_map(const struct shared_file *file, size_t offset, size_t size,
                                     int protection, int flags, remote_addr *out)
{
    const uint64_t undo[7] = {SYS_munmap, ARCH_PAGE_SIZE, size};
    struct injection map = {
        .call = {SYS_mmap, 0, size, protection, flags | MAP_NORESERVE, file->theirs, offset},
        .undo = undo};
    TRY(space_mmap(file->space, file->process, &map));
    *out = map.result;
    return NULL;
}

struct error *shared_equip(struct space *space)
{
    struct jump *jump = space->jump;
    if (jump->tables)
        return NULL;
    SCOPED(shared_file) struct shared_file file = {space, .ours = -1};
    TRY(shared_file_open(&file, ARCH_PAGE_SIZE + TABLES_SIZE));
    TRY(keeper_start(&space->engine->jump->keepers, file.ours, &jump->keeper));
    /* Forked children share the beacon, and none may switch off another's stubs. */
    if (fcntl(file.ours, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) != 0)
        return error_errno("cannot seal shared memory");
    TRY(shared_file_map(&file, 0, ARCH_PAGE_SIZE, PROT_READ, MAP_SHARED, &jump->beacon));
    return shared_file_map(&file, ARCH_PAGE_SIZE, TABLES_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                           &jump->tables);
}

static struct error *add_lanes(struct space *space, size_t count)
{
    struct jump *jump = space->jump;
    uint32_t ring_size = space->engine->jump->ring_size;
    size_t each = ring_footprint(ring_size), size = count * each;
    remote_addr start;
    SCOPED(shared_file) struct shared_file file = {space, .ours = -1};
    TRY(shared_file_open(&file, size));
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.ours, 0);
    if (memory == MAP_FAILED)
        return error_errno("ptracer cannot map it");
    struct error *err = shared_file_map(&file, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, &start);
    if (err) {
        munmap(memory, size);
        return err;
    }
    vec_push(&jump->ring_blocks, (struct ring_block){memory, {start, start + size}});
    /* A child, which may go on to drop privileges, must not see its parent's values. */
    TRY(space_syscall(space, NULL,
                      &(struct injection){.call = {SYS_madvise, start, size, MADV_DONTFORK}}));
    for (size_t i = count; i-- > 0;) {
        struct lane *lane = NEW(struct lane);
        lane->ring = ring_reader_over(memory + i * each, ring_size);
        lane->address = start + i * each;
        vec_push(&jump->free_lanes, lane);
    }
    return NULL;
}

/* A tap makes its system calls only for a thread that has a ring. */
static const char *ring_refusal(const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    if (space->memory.is_lazy)
        return "the program fills its own pages, and a stub could wait for one for ever";
    if (space->dispatches || tracee_dispatch(thread->tid) != DISPATCH_OFF)
        return "the program handles its own system calls";
    size_t count;
    const uint64_t(*calls)[7] = arch_stub_syscalls(&count);
    struct status status;
    bool is_filtered =
        !space->may_heal && procfs_status(thread->tid, &status) && !seccomp_is_as_ours(&status);
    for (size_t i = 0; i < count && is_filtered; i++)
        if (!seccomp_allows(thread->tid, calls[i], space->gate.address))
            return "a seccomp filter might forbid what stubs do";
    return arch_ring_register_taken(&thread->regs) ? "the program uses the " ARCH_RING_REGISTER
                                                     " register"
                                                   : NULL;
}

static void set_ring(struct thread *thread, remote_addr ring)
{
    if (arch_thread_ring(&thread->regs) == ring)
        return;
    if (thread_space(thread)->jump)
        thread_leave_tap(thread);
    arch_set_thread_ring(&thread->regs, ring);
    thread_store_regs(thread);
}

static void refuse_ring(struct thread *thread)
{
    thread->ring_state = RING_REFUSED;
    jump_drop_thread(thread);
}

/* Returns why it may have none. It still wants one if it has to wait for more lanes. */
static const char *give_ring(struct jump *jump, struct thread *thread)
{
    const char *refusal = ring_refusal(thread);
    if (refusal || thread->process->muted) {
        refuse_ring(thread);
        return refusal;
    }
    if (!thread->lane && !jump->free_lanes.len)
        return NULL;
    if (!thread->lane) {
        thread->lane = vec_pop(&jump->free_lanes);
        thread->lane->thread = thread;
        thread->lane->tolls.collected = clock_now();
        vec_push(&jump->lanes, thread->lane);
    }
    thread->ring_state = RING_SETTLED;
    set_ring(thread, thread->lane->address);
    return NULL;
}

static bool is_waiting(const struct thread *thread)
{
    return thread->held && thread->ring_state == RING_WANTED;
}

struct error *shared_give_rings(struct space *space)
{
    struct jump *jump = space->jump;
    const char *refusal = NULL;
    size_t waiting = 0;
    jump->rings = RINGS_ALLOWED;
    vec_foreach(thread, &space->threads) {
        /* One that is past its hook, but has yet to install its filter, must tell of it again. */
        if ((*thread)->held)
            thread_leave_slot(*thread);
        if (is_waiting(*thread))
            refusal = give_ring(jump, *thread) ?: refusal;
        waiting += is_waiting(*thread);
    }
    size_t spare =
        jump->lanes.len < MOST_RINGS_IN_ADVANCE ? jump->lanes.len : MOST_RINGS_IN_ADVANCE;
    struct error *err = waiting ? add_lanes(space, waiting + spare) : NULL;
    vec_foreach(thread, &space->threads) {
        if (is_waiting(*thread) && err)
            refuse_ring(*thread);
        else if (is_waiting(*thread))
            give_ring(jump, *thread);
    }
    return err || !refusal ? err : error_new("%s", refusal);
}

void shared_deny_rings(struct space *space)
{
    vec_foreach(thread, &space->threads) {
        if ((*thread)->held) {
            set_ring(*thread, 0);
            (*thread)->ring_state = RING_WANTED;
        }
    }
}

/* Most children of a fork go on to exec, so a process gets no ring until it needs one. */
void jump_welcome(struct thread *thread)
{
    struct space *space = thread_space(thread);
    struct jump *jump = space->jump;
    thread->ring_state = RING_WANTED;
    if (!jump || !jump->keeper)
        return;
    set_ring(thread, 0);
    if (jump->is_silent || jump->refusal || jump->rings != RINGS_ALLOWED)
        return;
    give_ring(jump, thread);
    if (thread->ring_state == RING_WANTED && jump->lanes.len && !thread->process->guest) {
        jump->wants_rings = true;
        jump_schedule(space);
    }
}

void jump_disown(pid_t tid)
{
    struct regs regs;
    if (tracee_regs(tid, &regs) && arch_thread_ring(&regs)) {
        arch_set_thread_ring(&regs, 0);
        tracee_set_regs(tid, &regs);
    }
}

void jump_drop_thread(struct thread *thread)
{
    struct lane *lane = thread->lane;
    if (!lane)
        return;
    struct jump *jump = thread_space(thread)->jump;
    jump_drain(thread_space(thread), thread);
    tolls_collect_lane(lane);
    madvise(lane->ring.shared, ring_footprint(lane->ring.size), MADV_REMOVE);
    *lane = (struct lane){ring_reader_over(lane->ring.shared, lane->ring.size),
                          .address = lane->address};
    vec_remove_value(&jump->lanes, lane);
    vec_push(&jump->free_lanes, lane);
    thread->lane = NULL;
}

struct error *shared_unmap(struct space *space)
{
    struct jump *jump = space->jump;
    vec_foreach(block, &jump->ring_blocks)
        TRY(space_unmap(space, block->span));
    TRY(space_unmap(space, (struct span){jump->tables, jump->tables + TABLES_SIZE}));
    return space_unmap(space, (struct span){jump->beacon, jump->beacon + ARCH_PAGE_SIZE});
}

void shared_forget(struct jump *jump)
{
    vec_foreach(lane, &jump->free_lanes)
        free(*lane);
    vec_foreach(block, &jump->ring_blocks)
        munmap(block->memory, block->span.end - block->span.start);
    if (jump->keeper)
        keeper_release(jump->keeper);
    vec_free(&jump->lanes);
    vec_free(&jump->free_lanes);
    vec_free(&jump->ring_blocks);
}
