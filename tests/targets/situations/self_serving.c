/*
 * Usage: self_serving pages|calls early|late. A program that fills its own pages, or handles its
 * own system calls. It sets that up before it is ready, or in its first round.
 */
#include "target.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    PAGE = 4096
};

static int pager;
static volatile int faults;
static volatile char selector;

TRACED long traced_text(const char *text)
{
    return text != NULL;
}

static char *new_page(void)
{
    return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *fill_pages(void *unused)
{
    char *text = strcpy(new_page(), "filled");
    for (struct uffd_msg fault; read(pager, &fault, sizeof fault) > 0;) {
        struct uffdio_copy copy = {fault.arg.pagefault.address & -PAGE, (long)text, PAGE};
        faults++;
        traced_text((char *)copy.dst);
        REQUIRE(ioctl(pager, UFFDIO_COPY, &copy) == 0);
    }
    return unused;
}

static void set_up_pages(void)
{
    pthread_t thread;
    pager = syscall(SYS_userfaultfd, 0);
    if (pager < 0)
        pager = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    REQUIRE(ioctl(pager, UFFDIO_API, &(struct uffdio_api){UFFD_API}) == 0);
    REQUIRE(pthread_create(&thread, NULL, fill_pages, NULL) == 0);
}

static void use_page(void)
{
    char *page = new_page();
    struct uffdio_register range = {{(long)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    REQUIRE(ioctl(pager, UFFDIO_REGISTER, &range) == 0);
    faults = 0;
    traced_text(page);
    REQUIRE(faults == 0 && *(volatile char *)page == 'f');
    traced_text(page);
}

static void set_up_calls(void)
{
    REQUIRE(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) == 0);
}

/* Any system call in between raises SIGSYS, which ends the program. */
static void block_calls(void)
{
    char *text = strcpy(new_page(), "filled");
    selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    traced_text(text);
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    bool pages = strcmp(argv[1], "pages") == 0, is_late = strcmp(argv[2], "late") == 0;
    void (*set_up)(void) = pages ? set_up_pages : set_up_calls;
    if (!is_late)
        set_up();
    while (next_request()) {
        traced_text("first");
        if (is_late)
            set_up();
        is_late = false;
        (pages ? use_page : block_calls)();
    }
    _exit(0);
}
