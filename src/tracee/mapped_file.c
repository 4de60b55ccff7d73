#include "tracee/mapped_file.h"

#include "arch/arch.h"
#include "base/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LARGEST_REBUILT_FILE (UINT64_C(1) << 30)

/* Opening a device or a pipe can block, or act. */
static int open_regular(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* The mapping of the same copy of the file that holds its first page, or NULL. */
static const struct mapping *first_mapping(const struct maps *maps, const struct mapping *mapping)
{
    const struct mapping *first = NULL;
    for (const struct mapping *at = mapping + 1; at-- > maps->list.items;) {
        if (at->inode != mapping->inode || (first && at->offset != 0))
            break;
        if (at->offset == 0)
            first = at;
    }
    return first;
}

/* The first page holds the program headers and, where there is one, the build ID. */
static bool starts_alike(int fd, const struct memory *memory, const struct mapping *first)
{
    uint8_t in_file[ARCH_PAGE_SIZE];
    uint8_t in_memory[ARCH_PAGE_SIZE];
    ssize_t size = pread(fd, in_file, sizeof in_file, 0);
    return first && size > 0 &&
           memory_peek(memory, first->span.start, in_memory, size) == (size_t)size &&
           memcmp(in_file, in_memory, size) == 0;
}

static int open_by_path(const char *root, const struct memory *memory, const struct maps *maps,
                        const struct mapping *mapping)
{
    AUTO_FREE char *path = xasprintf("%s%s", root, mapping->path);
    AUTO_FD int fd = open_regular(path);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return -1;
    const struct mapping *first = first_mapping(maps, mapping);
    /* A first page with code in it can hold breakpoints. An overlay can show another inode. */
    bool same_inode = file.st_ino == mapping->inode && !mapping->deleted;
    if (same_inode && (!first || first->executable))
        return TAKE_FD(fd);
    return starts_alike(fd, memory, first) ? TAKE_FD(fd) : -1;
}

int mapped_file_open(const struct memory *memory, const struct maps *maps,
                     const struct mapping *mapping)
{
    pid_t tid = memory->tid;
    AUTO_FREE char *exact =
        mapped_file_is_executable(tid, mapping)
            ? xasprintf("/proc/%d/exe", tid)
            : xasprintf("/proc/%d/map_files/%lx-%lx", tid, mapping->span.start, mapping->span.end);
    AUTO_FREE char *root = xasprintf("/proc/%d/root", tid);
    int fd = open_regular(exact);
    if (fd < 0)
        fd = open_by_path(root, memory, maps, mapping);
    /* After a chroot, paths are still given from our own root. */
    return fd < 0 ? open_by_path("", memory, maps, mapping) : fd;
}

/* The loader has added the bias to the addresses in the dynamic section. */
static void unrelocate(struct buffer *file, const Elf64_Phdr *dynamic, remote_addr bias)
{
    for (size_t at = dynamic->p_offset;
         at - dynamic->p_offset < dynamic->p_filesz && at < file->len - sizeof(Elf64_Dyn);
         at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, file->items + at, sizeof entry);
        if (entry.d_un.d_ptr - bias < LARGEST_REBUILT_FILE)
            entry.d_un.d_ptr -= bias;
        memcpy(file->items + at, &entry, sizeof entry);
    }
}

static bool copy_segment(const struct memory *memory, remote_addr bias, const Elf64_Phdr *segment,
                         struct buffer *file)
{
    if (segment->p_offset > LARGEST_REBUILT_FILE || segment->p_filesz > LARGEST_REBUILT_FILE)
        return false;
    size_t end = segment->p_offset + segment->p_filesz;
    if (end > file->len) {
        size_t more = end - file->len;
        memset(buffer_extend(file, more), 0, more);
    }
    return memory_peek(memory, bias + segment->p_vaddr, file->items + segment->p_offset,
                       segment->p_filesz) == segment->p_filesz;
}

static bool copy_segments(const struct memory *memory, remote_addr start, struct buffer *file)
{
    Elf64_Ehdr header;
    if (memory_peek(memory, start, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    Elf64_Phdr dynamic = {0};
    remote_addr bias = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment = {0};
        memory_peek(memory, start + header.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
        if (segment.p_type == PT_LOAD && !file->len)
            bias = start - (segment.p_vaddr - segment.p_offset);
        if (segment.p_type == PT_LOAD && !copy_segment(memory, bias, &segment, file))
            return false;
    }
    if (file->len < sizeof header)
        return false;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(file->items, &header, sizeof header);
    unrelocate(file, &dynamic, bias);
    return true;
}

int mapped_file_rebuild(const struct memory *memory, const struct maps *maps,
                        const struct mapping *mapping)
{
    const struct mapping *first = mapping->inode ? first_mapping(maps, mapping) : mapping;
    SCOPED(buffer) struct buffer file = {0};
    if (!first || !copy_segments(memory, first->span.start, &file))
        return -1;
    AUTO_FD int fd = memfd_create("image", MFD_CLOEXEC);
    AUTO(error) struct error *err = file_write(fd, buffer_bytes(&file));
    return err ? -1 : TAKE_FD(fd);
}

char *mapped_file_root(pid_t tid)
{
    AUTO_FREE char *mounts = xasprintf("/proc/%d/ns/mnt", tid);
    struct stat theirs;
    struct stat ours;
    if (stat(mounts, &theirs) != 0 || stat("/proc/self/ns/mnt", &ours) != 0 ||
        theirs.st_ino == ours.st_ino)
        return xstrdup("");
    return xasprintf("/proc/%d/root", tid);
}

bool mapped_file_is_executable(pid_t tid, const struct mapping *mapping)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", tid);
    AUTO_FREE char *expected =
        xasprintf("%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    return length == (ssize_t)strlen(expected) && memcmp(target, expected, length) == 0;
}

bool mapped_files_are_gone(pid_t tid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", tid);
    return readlink(link, &(char){0}, 1) < 0 && (errno == ENOENT || errno == ESRCH);
}
