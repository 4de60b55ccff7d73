/*
 * Usage: unloading LIBRARY 0|1. On request one thread forks, and another unloads a build of
 * plugin.c, which the child goes on using. The number says which of the two is started first.
 */
#include "target.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

static long (*function)(long), (*call_back)(long (*)(long), long);
static char *start, *end;
static void (*tell_debugger)(void);
static int to_forker[2], to_unloader[2], to_child[2], from_child[2];

TRACED long doubled(long x)
{
    return 2 * x;
}

TRACED long traced_tail(long x)
{
    return doubled(x);
}

static void use(long count)
{
    for (long i = 0; i < count; i++)
        REQUIRE(function(i) == i + 100 && call_back(traced_tail, i) == 2 * i + 100);
}

static bool take_order(const int ends[2])
{
    return read(ends[0], &(char){0}, 1) == 1;
}

static void give_order(const int ends[2])
{
    REQUIRE(write(ends[1], "", 1) == 1);
}

static void *fork_on_order(void *unused)
{
    take_order(to_forker);
    if (fork() == 0) {
        close(to_child[1]);
        for (close(from_child[0]); take_order(to_child); give_order(from_child))
            use(10);
        _exit(0);
    }
    close(from_child[1]);
    return unused;
}

/* What dlclose does after its first stop. */
static void *unload_on_order(void *unused)
{
    take_order(to_unloader);
    REQUIRE(munmap(start, end - start) == 0);
    tell_debugger();
    return unused;
}

static void *(*jobs[2])(void *) = {fork_on_order, unload_on_order};

static int find_end(struct dl_phdr_info *info, size_t size, void *unused)
{
    for (int i = 0; (char *)info->dlpi_addr == start && i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            end = start + info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
    return !size || unused;
}

int main(int argc, char **argv)
{
    Dl_info info;
    pthread_t threads[2];
    REQUIRE(argc == 3 && !pipe(to_forker) && !pipe(to_unloader) && !pipe(to_child) &&
            !pipe(from_child));
    void *library = dlopen(argv[1], RTLD_NOW);
    function = dlsym(library, "traced_alpha");
    call_back = dlsym(library, "call_back");
    REQUIRE(dladdr(function, &info));
    start = info.dli_fbase;
    dl_iterate_phdr(find_end, NULL);
    tell_debugger = (void (*)(void))_r_debug.r_brk;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, jobs[(i + atoi(argv[2])) % 2], NULL);
    while (next_request()) {
        if (strcmp(request, "use") == 0) {
            use(20);
        } else if (strcmp(request, "use in child") == 0) {
            give_order(to_child);
            REQUIRE(take_order(from_child));
        } else {
            give_order(strcmp(request, "fork") == 0 ? to_forker : to_unloader);
        }
    }
    _exit(0);
}
