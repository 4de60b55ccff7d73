#include "tracee/maps.h"

#include "arch/arch.h"
#include "tracee/procfs.h"

/* Low pages stay unmapped, so that a null pointer with an offset still faults. */
#define LOWEST_GAP 0x100000

static void parse_line(char *line, struct maps *maps)
{
    struct mapping mapping = {0};
    char *at;
    mapping.span.start = strtoull(line, &at, 16);
    mapping.span.end = strtoull(at + (*at != 0), &at, 16);
    if (strnlen(at, 6) < 6)
        return;
    mapping.writable = at[2] == 'w';
    mapping.executable = at[3] == 'x';
    mapping.shared = at[4] == 's';
    mapping.offset = strtoull(at + 5, &at, 16);
    mapping.inode = strtoull(strchrnul(at + (*at != 0), ' '), &at, 10);
    at += strspn(at, " ");
    const char suffix[] = " (deleted)";
    size_t length = strlen(at);
    mapping.deleted = length >= sizeof suffix && !strcmp(at + length - strlen(suffix), suffix);
    if (mapping.deleted)
        at[length - strlen(suffix)] = 0;
    mapping.path = at;
    vec_push(&maps->list, mapping);
}

struct error *maps_read(pid_t tid, struct maps *maps)
{
    maps->list.len = 0;
    if (!procfs_read(tid, "maps", &maps->text))
        return error_errno("cannot read /proc/%d/maps", tid);
    char *rest;
    for (char *line = strtok_r((char *)maps->text.items, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        parse_line(line, maps);
    return NULL;
}

void maps_free(struct maps *maps)
{
    vec_free(&maps->list);
    buffer_free(&maps->text);
}

const struct mapping *maps_find(const struct maps *maps, remote_addr address)
{
    vec_foreach(mapping, &maps->list)
        if (span_holds(mapping->span, address))
            return mapping;
    return NULL;
}

const struct mapping *maps_named(const struct maps *maps, const char *path)
{
    vec_foreach(mapping, &maps->list)
        if (!strcmp(mapping->path, path))
            return mapping;
    return NULL;
}

remote_addr maps_find_gap(const struct maps *maps, struct span near, uint64_t reach, uint64_t size)
{
    remote_addr lowest = near.end > reach + LOWEST_GAP ? near.end - reach : LOWEST_GAP;
    remote_addr highest = (near.start + reach) & -(uint64_t)ARCH_PAGE_SIZE;
    remote_addr below = 0;
    remote_addr above = 0;
    remote_addr free_from = 0;
    vec_foreach(mapping, &maps->list) {
        remote_addr end = mapping->span.start - ARCH_PAGE_SIZE;
        if (end > highest)
            end = highest;
        bool fits = end >= lowest + size && end >= free_from + ARCH_PAGE_SIZE + size &&
                    strcmp(mapping->path, "[stack]") != 0 && mapping->span.start >> 63 == 0;
        if (fits)
            *(end <= near.start ? &below : &above) = end - size;
        free_from = mapping->span.end;
    }
    /* The nearest below, or else the furthest above, since that is where a heap grows. */
    return below ? below : above;
}
