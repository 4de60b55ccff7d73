/* Work for the jump engine's rings and stubs. Each request is a word and a number. */
#include "target.h"

#include <asm/prctl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

struct node {
    int weight;
    const char *name;
    struct node *next;
};

TRACED long proceed(long number, const char *text)
{
    return number * 31 + (text != NULL);
}

TRACED long by_tail(long number)
{
    return proceed(number, "tail");
}

TRACED const char *name_of(struct node *node, double scale, unsigned char flags)
{
    return scale > 0 || flags ? node->name : NULL;
}

TRACED void fill(char *buffer, long number)
{
    snprintf(buffer, 32, "filled %ld", number);
}

TRACED long rarely(long number)
{
    return number * 1000 + 1;
}

TRACED long descend(long *depth)
{
    long below = *depth - 1, result = *depth ? descend(&below) + 1 : 0;
    *depth = -*depth;
    return result;
}

static void go_deep(long depth)
{
    descend(&depth);
}

static long made;

static void make_calls(long count)
{
    for (; count > 0; count--, made++)
        REQUIRE(proceed(made, "some text") == made * 31 + 1);
}

TRACED void outer(long count)
{
    make_calls(count);
    __asm__ volatile("");
}

static void make_tails(long count)
{
    long (*volatile indirect)(long) = by_tail;
    for (; count > 0; count--, made++)
        REQUIRE((made % 2 ? indirect(made) : by_tail(made)) == made * 31 + 1);
}

static void pass_values(long count)
{
    struct node last = {-3, "last", NULL}, first = {5, "first", &last}, lost = {1, (char *)16, 0};
    struct node *nodes[] = {&first, &last, &lost};
    char buffer[32] = "";
    for (long i = 0; i < count; i++) {
        name_of(nodes[i % 3], (double)i / 4, i % 5);
        fill(buffer, i);
    }
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void time_calls(long count)
{
    while (count-- > 0) {
        long before = now();
        make_calls(1);
        print_line("%ld %ld", before, now());
    }
}

/* Calls proceed for that many milliseconds, and `rarely` every fifty of them. */
static void spin(long milliseconds)
{
    static long slices;
    for (long end = now() + milliseconds * 1000000; now() < end; rarely(slices++))
        for (long pause = now() + 50000000; now() < pause;)
            make_calls(100);
    print_line("%ld %ld", made, slices);
}

static void never(int number)
{
    _exit(100 + number);
}

/* Pointers that never were good, and one that was a moment ago. */
static void pass_wild(long blocks)
{
    sigset_t faults, mask;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    signal(SIGSEGV, never);
    sigprocmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &faults, NULL);
    for (int i = 0; i < 3; i++) {
        char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        proceed(0, strcpy(page, "here"));
        munmap(page, 4096);
        proceed(1, page);
        proceed(2, (char *)0xdead00000000beef);
        proceed(3, NULL);
    }
    sigprocmask(SIG_BLOCK, NULL, &mask);
    REQUIRE(signal(SIGSEGV, never) == never && sigismember(&mask, SIGSEGV) == blocks);
}

/* The page is remembered as readable, and the fault would come with its signal blocked. */
static void pass_stale(long unused)
{
    sigset_t all, mask;
    sigfillset(&all);
    signal(SIGSEGV, never);
    char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    proceed(unused, page);
    munmap(page, 4096);
    sigprocmask(SIG_BLOCK, &all, &mask);
    proceed(unused, page);
    sigprocmask(SIG_SETMASK, &mask, &mask);
    REQUIRE(signal(SIGSEGV, never) == never && sigismember(&mask, SIGSEGV));
}

/* Most of its time goes to an instruction that a stub takes over. */
void dawdle(void);
__asm__(".text; .globl dawdle; .type dawdle, @function; dawdle: push %rbx; pause; pause; pop %rbx;"
        "add $0, %rax; add $0, %rax; ret; .size dawdle, . - dawdle");
static volatile long ticks, ticks_astray;
extern const char __executable_start[], etext[];

static void note_tick(int number, siginfo_t *info, void *context)
{
    const char *pc = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    REQUIRE(number == SIGVTALRM && info->si_code == SI_KERNEL);
    ticks_astray += pc < __executable_start || pc >= etext;
    ticks++;
}

static void be_sampled(long count)
{
    sigaction(SIGVTALRM, &(struct sigaction){.sa_sigaction = note_tick, .sa_flags = SA_SIGINFO}, 0);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (ticks < count)
        dawdle();
    long astray = ticks_astray;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    print_line("%ld", astray);
}

static volatile long steps;
static volatile uint64_t trail;

static void note_step(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGTRAP && info->si_code == TRAP_TRACE);
    trail = trail * 31 + ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    steps++;
}

/* Prints how many instructions the calls took, and a hash of their addresses. */
static void step_through(long count)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = note_step, .sa_flags = SA_SIGINFO}, 0);
    steps = trail = 0;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
    make_calls(count);
    make_tails(count);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100);
    print_line("%ld %lx", steps, trail);
}

static uint64_t gs_base(void)
{
    uint64_t base;
    REQUIRE(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
    return base;
}

static void scribble(long seed)
{
    uint32_t *ring = (uint32_t *)(gs_base() & -4096);
    srand(seed);
    for (int round = 0; round < 300; round++) {
        make_calls(20);
        for (int i = 0; i < 20; i++)
            ring[rand() % (i ? 2048 : 40)] = rand() >> rand() % 32;
    }
}

/* The low byte says which word of the ring's header gets the rest. */
static void overwrite(long what)
{
    ((long *)(gs_base() & -4096))[what & 0xff] = what >> 8;
}

static void discard(long unused)
{
    REQUIRE(madvise((void *)((long)proceed & -4096), 4096, MADV_DONTNEED) == unused);
}

static void use_gs(long count)
{
    static uint64_t own[1024] __attribute__((aligned(16)));
    static const uint64_t zeros[1024];
    REQUIRE(gs_base() == (uint64_t)own || syscall(SYS_arch_prctl, ARCH_SET_GS, own) == 0);
    make_calls(count);
    REQUIRE(gs_base() == (uint64_t)own && memcmp(own, zeros, sizeof own) == 0);
}

static void show_gs(long unused)
{
    print_line("%lu", gs_base() + unused);
}

static void crash(long count)
{
    make_calls(count);
    raise(SIGKILL);
}

static pthread_barrier_t barrier;

static void *in_crowd(void *number)
{
    proceed((long)number, NULL);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void crowd(long count)
{
    static pthread_t threads[1000];
    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, in_crowd, (void *)i) == 0);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

TRACED void burst(long first)
{
    for (long i = first; i < first + 10; i++)
        REQUIRE(proceed(i, NULL) == i * 31);
}

static void *in_bursts(void *count)
{
    for (long first = 0; first < (long)count; first += 10)
        burst(first);
    return NULL;
}

static void run_bursts(long count)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, in_bursts, (void *)count) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* Its second instruction faults, and the handler keeps the thread there until `resume`. */
long load(long *from);
__asm__(
    ".text; .globl load; .type load, @function; load: push %rbx; mov (%rdi), %rax; add $1, %rax;"
    "pop %rbx; ret; .size load, . - load");
static sem_t parked, resumed;
static long *closed;
static pthread_t parker;

static void wait_in_handler(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGSEGV && info->si_addr == closed);
    REQUIRE(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)load + 1);
    sem_post(&parked);
    while (sem_wait(&resumed) != 0)
        continue;
    mprotect(closed, 4096, PROT_READ);
}

static void *in_parker(void *unused)
{
    REQUIRE(load(closed) == 1);
    return unused;
}

static void park(long unused)
{
    struct sigaction action = {.sa_sigaction = wait_in_handler, .sa_flags = SA_SIGINFO};
    (void)unused;
    sigaction(SIGSEGV, &action, NULL);
    closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_create(&parker, NULL, in_parker, NULL);
    sem_wait(&parked);
}

static void resume(long count)
{
    sem_post(&resumed);
    pthread_join(parker, NULL);
    for (long i = 0; i < count; i++)
        REQUIRE(load(&i) == i + 1);
}

int main(void)
{
    static const struct {
        const char *word;
        void (*serve)(long);
    } requests[] = {
        {"calls", make_calls},    {"outer", outer},        {"tails", make_tails},
        {"values", pass_values},  {"timed", time_calls},   {"spin", spin},
        {"wild", pass_wild},      {"scribble", scribble},  {"use_gs", use_gs},
        {"gs", show_gs},          {"crash", crash},        {"crowd", crowd},
        {"stale", pass_stale},    {"sampled", be_sampled}, {"bursts", run_bursts},
        {"deep", go_deep},        {"park", park},          {"resume", resume},
        {"overwrite", overwrite}, {"step", step_through},  {"discard", discard},
    };
    sem_init(&parked, 0, 0);
    sem_init(&resumed, 0, 0);
    while (next_request()) {
        char word[16];
        long number = 0;
        size_t i = 0;
        REQUIRE(sscanf(request, "%15s %ld", word, &number) >= 1);
        while (strcmp(requests[i].word, word) != 0)
            REQUIRE(++i < sizeof requests / sizeof *requests);
        requests[i].serve(number);
    }
    return 0;
}
