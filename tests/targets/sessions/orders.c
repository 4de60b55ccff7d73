/*
 * A daemon with a small tree of calls:
 *
 *     handle(id) -> parse(id) -> scan(id)
 *                -> save(id), for an odd id -> scan(id), then the library's getppid
 *
 * handle fails for every fifth id. A request is a number of orders to handle, or one of:
 *
 *     slow        one order that takes SLOW_MS
 *     hold        one order that answers from inside `handle`, and goes on at the next request
 *     thread      starts a thread named "helper"; "helper" then has it handle one order
 *     fork        starts a child; "child" then has it handle one order
 *     name NAME   renames the main thread
 *     load PATH   loads a plugin; "plugin" then calls it
 */
#include "target.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    SLOW_MS = 30
};

enum manner {
    PLAIN,
    SLOW,
    HELD,
};

static volatile long sink;

TRACED long scan(long id)
{
    return id + 1;
}

TRACED long parse(long id)
{
    return scan(id) * 2;
}

TRACED void save(long id)
{
    sink = scan(id);
    sink = getppid();
}

TRACED long handle(long id, enum manner manner)
{
    if (manner == SLOW)
        usleep(SLOW_MS * 1000);
    if (manner == HELD)
        next_request();
    REQUIRE(parse(id) == id * 2 + 2);
    if (id % 2)
        save(id);
    return id % 5 == 4 ? -1 : id;
}

/* A thread or a child, which handles each id that it is sent. */
struct partner {
    int orders[2], answers[2];
};

static void *partner_work(void *context)
{
    struct partner *partner = context;
    for (long id; read(partner->orders[0], &id, sizeof id) == sizeof id;) {
        handle(id, PLAIN);
        REQUIRE(write(partner->answers[1], "", 1) == 1);
    }
    return NULL;
}

static void partner_ask(struct partner *partner, long id)
{
    REQUIRE(write(partner->orders[1], &id, sizeof id) == sizeof id);
    REQUIRE(read(partner->answers[0], &(char){0}, 1) == 1);
}

static void partner_start(struct partner *partner, bool is_thread)
{
    REQUIRE(pipe(partner->orders) == 0 && pipe(partner->answers) == 0);
    if (is_thread) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, partner_work, partner) == 0);
        pthread_setname_np(thread, "helper");
    } else if (fork() == 0) {
        close(partner->orders[1]);
        partner_work(partner);
        _exit(0);
    }
}

static bool asked(const char *word)
{
    return strncmp(request, word, strlen(word)) == 0;
}

int main(void)
{
    static struct partner helper, child;
    long (*plugin)(long) = NULL;
    for (long id = 0; next_request();) {
        if (asked("slow") || asked("hold"))
            handle(id++, asked("slow") ? SLOW : HELD);
        else if (asked("thread") || asked("fork"))
            partner_start(asked("thread") ? &helper : &child, asked("thread"));
        else if (asked("helper") || asked("child"))
            partner_ask(asked("helper") ? &helper : &child, id++);
        else if (asked("name "))
            pthread_setname_np(pthread_self(), request + strlen("name "));
        else if (asked("load "))
            REQUIRE((plugin = dlsym(dlopen(request + strlen("load "), RTLD_NOW), "discount")));
        else if (asked("plugin"))
            REQUIRE(plugin && plugin(100) == 90);
        else
            for (long left = request_number(); left > 0; left--)
                handle(id++, PLAIN);
    }
    return 0;
}
