#include "tracee/relay.h"

#include "arch/relay.h"
#include "base/clock.h"
#include "tracee/descriptors.h"
#include "tracee/inject.h"
#include "tracee/seccomp.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <limits.h>

#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    RELAY_SIZE = 128,
    MOST_PIECES = 64, /* they go on the thread's stack */
};

/** A `struct iovec` of the target's. */
struct piece {
    remote_addr start;
    uint64_t size;
};

/** What goes on the stack. */
struct errand {
    struct relay_frame frame;
    struct msghdr message;
    struct piece pieces[MOST_PIECES];
};

/** The call that moves what is left of the program's. */
struct transfer {
    long number;
    int flags;
    struct descriptor file;
    size_t count;
    struct piece pieces[MOST_PIECES];
};

static const uint8_t padding[RELAY_SIZE];

static remote_addr place_of(const struct layout *layout)
{
    remote_addr gate = gate_usual_place(layout);
    return gate ? gate - RELAY_SIZE : 0;
}

bool relay_holds(const struct layout *layout, remote_addr address)
{
    remote_addr place = place_of(layout);
    return place && address - place < RELAY_SIZE;
}

static bool has_bytes(const struct memory *memory, remote_addr place, struct bytes expected)
{
    uint8_t found[RELAY_SIZE];
    return memory_peek(memory, place, found, RELAY_SIZE) == RELAY_SIZE &&
           memcmp(found, expected.data, expected.len) == 0;
}

static bool lay_code(const struct relay_job *job, remote_addr place)
{
    struct bytes code = arch_relay_code();
    if (!has_bytes(job->memory, place, bytes_of(padding, RELAY_SIZE)))
        return has_bytes(job->memory, place, code);
    AUTO(error) struct error *err = memory_write(job->memory, place, code.data, code.len);
    job->relay->is_ours = !err;
    return !err;
}

struct error *relay_close(struct relay *relay, const struct memory *memory,
                          const struct layout *layout)
{
    bool is_ours = relay->is_ours && place_of(layout);
    relay->is_ours = false;
    return is_ours ? memory_write(memory, place_of(layout), padding, RELAY_SIZE) : NULL;
}

static bool read_pieces(const struct memory *memory, remote_addr from, size_t count,
                        struct transfer *out)
{
    out->count = count;
    return count <= MOST_PIECES &&
           memory_read(memory, from, out->pieces, count * sizeof *out->pieces);
}

/* Ancillary data is sent with the first byte. What is received of it could be lost. */
static bool describe(const struct memory *memory, const struct blocked_call *call,
                     struct transfer *out)
{
    const uint64_t *arguments = call->arguments;
    struct msghdr message;
    *out = (struct transfer){
        .number = SYS_writev, .count = 1, .pieces = {{arguments[1], arguments[2]}}};
    switch (call->number) {
    case SYS_write:
        return true;
    case SYS_writev:
        return read_pieces(memory, arguments[1], arguments[2], out);
    case SYS_pwritev2: /* at no offset, as it must be on a stream, and with no flags */
        return !arguments[5] && read_pieces(memory, arguments[1], arguments[2], out);
    case SYS_sendto:
        out->flags = (int)arguments[3];
        return true;
    case SYS_sendmsg:
        out->flags = (int)arguments[2];
        return memory_read(memory, arguments[1], &message, sizeof message) &&
               read_pieces(memory, (uintptr_t)message.msg_iov, message.msg_iovlen, out);
    case SYS_recvfrom:
        out->number = SYS_recvmsg;
        out->flags = (int)arguments[3];
        return out->flags & MSG_WAITALL;
    default:
        return false;
    }
}

/* Returns whether anything is left. */
static bool advance(struct transfer *transfer, uint64_t done)
{
    size_t first = 0;
    for (; first < transfer->count && transfer->pieces[first].size <= done; first++)
        done -= transfer->pieces[first].size;
    transfer->count -= first;
    memmove(transfer->pieces, transfer->pieces + first, transfer->count * sizeof(struct piece));
    transfer->pieces[0].start += done;
    transfer->pieces[0].size -= done;
    return transfer->count;
}

/* With a timeout a short count is the program's to expect, and another call would lengthen that. */
static bool plan(const struct memory *memory, pid_t tid, const struct blocked_call *call,
                 uint64_t done, struct transfer *out)
{
    if (!describe(memory, call, out) ||
        out->flags & ~(MSG_WAITALL | MSG_NOSIGNAL | MSG_MORE | MSG_EOR) || !advance(out, done))
        return false;
    struct descriptor file = descriptor_examine(tid, (int)call->arguments[0]);
    out->file = file;
    if (out->number == SYS_recvmsg)
        return file.is_stream && !file.receiving_timeout;
    /* A socket raises no SIGPIPE once part of a call has been sent. */
    if (file.is_socket) {
        out->number = SYS_sendmsg;
        out->flags |= MSG_NOSIGNAL;
    }
    return file.is_stream && !file.sending_timeout;
}

bool relay_has_room(const struct memory *memory, const struct layout *layout)
{
    remote_addr place = place_of(layout);
    return place && (has_bytes(memory, place, bytes_of(padding, RELAY_SIZE)) ||
                     has_bytes(memory, place, arch_relay_code()));
}

/* A stop gives up a terminal's lock, and another writer's text would land in the middle. */
bool relay_hides_a_stop(const struct memory *memory, pid_t tid, const struct blocked_call *call)
{
    struct transfer transfer;
    return plan(memory, tid, call, 0, &transfer) && !transfer.file.is_terminal;
}

static bool plan_stopped(const struct memory *memory, pid_t tid, const struct regs *regs,
                         struct transfer *out)
{
    struct blocked_call call = {.number = arch_syscall_current(regs)};
    for (unsigned i = 0; i < COUNT(call.arguments); i++)
        call.arguments[i] = arch_syscall_argument(regs, i);
    long done = arch_syscall_result(regs);
    return done > 0 && !arch_syscall_is_rewound(regs) && plan(memory, tid, &call, done, out);
}

bool relay_is_due(const struct memory *memory, pid_t tid, const struct regs *regs)
{
    struct transfer transfer;
    return plan_stopped(memory, tid, regs, &transfer);
}

static struct relay_frame frame_of(const struct regs *regs, short events)
{
    struct relay_frame frame = {.sp = arch_sp(regs),
                                .pc = arch_pc(regs),
                                .pc_if_more = arch_pc(regs),
                                .poll = {(int)arch_syscall_argument(regs, 0), events, 0},
                                .number = arch_syscall_current(regs)};
    for (unsigned i = 0; i < COUNT(frame.arguments); i++)
        frame.arguments[i] = arch_syscall_argument(regs, i);
    return frame;
}

static remote_addr stack_for(const struct regs *regs, size_t size)
{
    return (arch_sp(regs) - ARCH_RED_ZONE - size) & -sizeof(struct piece);
}

/*
 * The thread enters as if the poll had been interrupted, so a signal that is pending ends that. The
 * registers change in one step, so the tracer may die at any.
 */
static bool enter(const struct relay_job *job, struct regs *regs, const struct errand *errand,
                  size_t size, int milliseconds)
{
    const struct relay_frame *frame = &errand->frame;
    remote_addr place = place_of(job->layout);
    remote_addr stack = stack_for(regs, size);
    const uint64_t poll[7] = {ARCH_SYS_POLL, stack + offsetof(struct errand, frame.poll), 1,
                              milliseconds};
    const uint64_t then[7] = {frame->then[0], frame->arguments[0], frame->then[1], frame->then[2]};
    if (!place || !seccomp_allows(job->tid, poll, place) ||
        (then[0] && !seccomp_allows(job->tid, then, place)) || !lay_code(job, place) ||
        !memory_store(job->memory, stack, errand, size))
        return false;
    arch_set_sp(regs, stack);
    arch_return_to_syscall(regs, place + ARCH_SYSCALL_SIZE, ARCH_SYS_POLL);
    arch_set_syscall_result(regs, -ERESTARTNOHAND);
    for (unsigned i = 0; i < COUNT(frame->arguments); i++)
        arch_set_syscall_argument(regs, i, poll[i + 1]);
    return tracee_set_regs(job->tid, regs);
}

/*
 * A call that has moved nothing would take a socket's error from the program's next, and start
 * again after a handler. After the poll it moves a byte at once, and goes on as the program's would
 * have.
 */
uint64_t relay_finish(const struct relay_job *job)
{
    struct regs regs;
    struct transfer rest;
    if (!tracee_regs(job->tid, &regs) || !plan_stopped(job->memory, job->tid, &regs, &rest))
        return 0;
    struct errand errand = {.frame = frame_of(&regs, rest.number == SYS_recvmsg ? POLLIN : POLLOUT),
                            .message = {.msg_iovlen = rest.count}};
    struct relay_frame *frame = &errand.frame;
    frame->if_more = frame->if_zero = frame->if_failed = arch_syscall_result(&regs);
    memcpy(errand.pieces, rest.pieces, sizeof rest.pieces);
    size_t size = offsetof(struct errand, pieces) + rest.count * sizeof(struct piece);
    remote_addr stack = stack_for(&regs, size);
    remote_addr pieces = stack + offsetof(struct errand, pieces);
    memcpy(&errand.message.msg_iov, &pieces, sizeof pieces);
    bool is_on_socket = rest.number != SYS_writev;
    frame->then[0] = rest.number;
    frame->then[1] = is_on_socket ? stack + offsetof(struct errand, message) : pieces;
    frame->then[2] = is_on_socket ? (uint64_t)rest.flags : rest.count;
    frame->vetoes = POLLNVAL | (is_on_socket ? POLLERR : 0);
    /* A shutdown wakes a local socket's senders, but no poll. */
    int milliseconds = rest.file.is_local && rest.number == SYS_sendmsg ? 0 : -1;
    uint64_t file = descriptor_file(job->tid, frame->poll.fd);
    return enter(job, &regs, &errand, size, milliseconds) ? file : 0;
}

bool relay_wait(const struct relay_job *job, short events, uint64_t deadline, long expiry)
{
    struct regs regs;
    uint64_t now = clock_now();
    uint64_t left = deadline > now ? (deadline - now + MILLISECOND - 1) / MILLISECOND : 0;
    if (left > (job->may_linger ? INT_MAX : 0) || !tracee_regs(job->tid, &regs))
        return false;
    struct errand errand = {.frame = frame_of(&regs, events)};
    errand.frame.if_zero = expiry;
    errand.frame.if_failed = -EINTR;
    errand.frame.deadline = deadline;
    arch_relay_repeat(&errand.frame);
    return enter(job, &regs, &errand, sizeof errand.frame, (int)left);
}

static bool has_lost_file(const struct memory *memory, const struct relay_frame *frame,
                          uint64_t file)
{
    return file && !frame->deadline && descriptor_file(memory->tid, frame->poll.fd) != file;
}

bool relay_has_polled(const struct memory *memory, const struct layout *layout,
                      const struct regs *regs, uint64_t file)
{
    struct relay_frame frame;
    return place_of(layout) && arch_pc(regs) == place_of(layout) + ARCH_SYSCALL_SIZE &&
           arch_syscall_result(regs) >= 0 &&
           memory_read(memory, arch_sp(regs), &frame, sizeof frame) &&
           !has_lost_file(memory, &frame, file);
}

bool relay_leave(const struct memory *memory, const struct layout *layout, struct regs *regs,
                 uint64_t file, uint64_t *deadline)
{
    struct relay_frame frame;
    long result = 0;
    *deadline = 0;
    if (!relay_holds(layout, arch_pc(regs)) ||
        !has_bytes(memory, place_of(layout), arch_relay_code()))
        return false;
    enum relay_stage stage = arch_relay_stage(regs, arch_pc(regs) - place_of(layout), &result);
    if (stage == RELAY_DONE)
        return true;
    if (!memory_read(memory, arch_sp(regs), &frame, sizeof frame))
        return false;
    arch_set_sp(regs, frame.sp);
    for (unsigned i = 0; i < COUNT(frame.arguments); i++)
        arch_set_syscall_argument(regs, i, frame.arguments[i]);
    /* Only a call that may have more to do is still the thread's current one. */
    bool goes_on = stage == RELAY_WAITING || result > 0;
    arch_return_to_syscall(regs, frame.pc,
                           goes_on && !has_lost_file(memory, &frame, file) ? frame.number : -1);
    if (goes_on && frame.deadline) {
        *deadline = frame.deadline;
        arch_set_syscall_result(regs, -ERESTARTNOHAND);
    } else if (goes_on) {
        arch_set_syscall_result(regs, frame.if_more + (stage == RELAY_WAITING ? 0 : result));
    } else {
        arch_set_syscall_result(regs, result ? frame.if_failed : frame.if_zero);
    }
    return true;
}
