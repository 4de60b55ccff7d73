#include "tracee/memory.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/uio.h>

enum {
    BATCH = 64
};

struct error *memory_open(pid_t tid, struct memory *out)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    *out = (struct memory){open(path, O_RDWR | O_CLOEXEC), .tid = tid};
    return out->fd < 0 ? error_errno("cannot open %s", path) : NULL;
}

void memory_close(struct memory *memory)
{
    if (memory->fd >= 0)
        close(TAKE_FD(memory->fd));
}

static struct iovec remote_iovec(remote_addr address, size_t size)
{
    return (struct iovec){(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

size_t memory_peek(const struct memory *memory, remote_addr from, void *into, size_t size)
{
    ssize_t got = pread(memory->fd, into, size, (off_t)from);
    return got < 0 ? 0 : (size_t)got;
}

size_t memory_read_some(const struct memory *memory, remote_addr from, void *into, size_t size)
{
    /* process_vm_readv would wait for the page, and so for a thread that may be waiting for us. */
    if (memory->is_lazy)
        size = memory_peek(memory, from, into, size);
    struct iovec remote = remote_iovec(from, size);
    ssize_t got = process_vm_readv(memory->tid, &(struct iovec){into, size}, 1, &remote, 1, 0);
    if (got >= 0)
        return (size_t)got;
    /* The call can be forbidden, or its thread gone, while the descriptor still serves. */
    return errno == EFAULT ? 0 : memory_peek(memory, from, into, size);
}

/* Returns how many pieces it has settled: the kernel stops at the first that is not all there. */
static size_t read_batch(const struct memory *memory, struct memory_piece *pieces, size_t count)
{
    struct iovec local[BATCH];
    struct iovec remote[BATCH];
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){pieces[i].into, pieces[i].size};
        remote[i] = remote_iovec(pieces[i].from, pieces[i].size);
    }
    ssize_t got =
        memory->is_lazy ? -1 : process_vm_readv(memory->tid, local, count, remote, count, 0);
    if (got < 0) {
        pieces->got = memory_read_some(memory, pieces->from, pieces->into, pieces->size);
        return 1;
    }
    size_t left = (size_t)got;
    for (size_t i = 0; i < count; i++) {
        pieces[i].got = left < pieces[i].size ? left : pieces[i].size;
        left -= pieces[i].got;
        if (pieces[i].got < pieces[i].size)
            return i + 1;
    }
    return count;
}

void memory_read_pieces(const struct memory *memory, struct memory_piece *pieces, size_t count)
{
    for (size_t done = 0; done < count;)
        done += read_batch(memory, pieces + done, count - done < BATCH ? count - done : BATCH);
}

struct error *memory_write(const struct memory *memory, remote_addr to, const void *data,
                           size_t size)
{
    ssize_t written = pwrite(memory->fd, data, size, (off_t)to);
    if (written == (ssize_t)size)
        return NULL;
    if (written >= 0)
        errno = written ? EFAULT : ESRCH; /* an address space with no thread left takes nothing */
    return error_errno("cannot write to the process at %#lx", to);
}

bool memory_store(const struct memory *memory, remote_addr to, const void *data, size_t size)
{
    struct iovec local = {(void *)data, size};
    struct iovec remote = remote_iovec(to, size);
    ssize_t written = process_vm_writev(memory->tid, &local, 1, &remote, 1, 0);
    if (written < 0 && errno != EFAULT)
        written = pwrite(memory->fd, data, size, (off_t)to);
    return written == (ssize_t)size;
}

void memory_claim(const struct memory *memory)
{
    uint64_t deadline = clock_now() + 2 * SECOND;
    while (flock(memory->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_now() < deadline)
        clock_sleep(200 * MICROSECOND);
}
