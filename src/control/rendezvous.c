#include "control/rendezvous.h"

#include "base/clock.h"
#include "base/text.h"
#include "tracee/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/un.h>

#define CLAIM_PATIENCE (60 * SECOND)

enum {
    CLAIM_MAX_REFUSALS = 200, /* a millisecond apart */
    SOCKET_KIND = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
};

static socklen_t address_of(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t len = strnlen(name, sizeof out->sun_path - 1);
    memcpy(out->sun_path + 1, name, len);
    return offsetof(struct sockaddr_un, sun_path) + 1 + len;
}

/* Like the next, -1 with errno on failure. */
static int name_listen(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    AUTO_FD int fd = socket(AF_UNIX, SOCKET_KIND, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN))
        return -1;
    return TAKE_FD(fd);
}

static int name_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    AUTO_FD int fd = socket(AF_UNIX, SOCKET_KIND, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, size) ? -1 : TAKE_FD(fd);
}

struct error *rendezvous_listen(int *out)
{
    AUTO_FREE char *plain = xasprintf("ptracer/%d/", getpid());
    *out = name_listen(plain);
    /* A squatter has it, or a tracer with the same id in another PID namespace. */
    uint64_t nonce;
    if (*out < 0 && errno == EADDRINUSE && getrandom(&nonce, sizeof nonce, 0) == sizeof nonce) {
        AUTO_FREE char *unguessable = xasprintf("%s%016" PRIx64, plain, nonce);
        *out = name_listen(unguessable);
    }
    return *out < 0 ? error_errno("cannot open the control socket") : NULL;
}

struct ucred rendezvous_peer(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ? (struct ucred){0, -1, -1} : peer;
}

bool rendezvous_trusts(uid_t user)
{
    return user == 0 || user == geteuid();
}

bool rendezvous_is_stopped(pid_t pid)
{
    struct status status;
    return procfs_status(pid, &status) && (status.state == 'T' || status.state == 't');
}

pid_t rendezvous_tracer(pid_t pid)
{
    /* Nobody traces a main thread that has exited, so any thread may be the one to tell. */
    pid_list threads = {0};
    struct status status;
    pid_t thread = 0;
    procfs_threads(pid, &threads);
    vec_push(&threads, pid); /* which an exec can have given to one of those since */
    for (size_t i = 0; i < threads.len && !thread; i++)
        thread = procfs_status(threads.items[i], &status) ? status.tracer : 0;
    vec_free(&threads);
    return thread && procfs_status(thread, &status) ? status.pid : 0;
}

/* Appends the process's id in our PID namespace, and then in each that is nested in it. */
static void ids_read(pid_t pid, pid_list *out)
{
    SCOPED(buffer) struct buffer text = {0};
    char *at = procfs_read(pid, "status", &text) ? strstr(buffer_text(&text), "\nNSpid:") : NULL;
    for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t';)
        vec_push(out, (pid_t)strtol(at, &at, 10));
}

pid_t rendezvous_id_for(pid_t tracer, pid_t pid)
{
    pid_list of_tracer = {0}, of_process = {0};
    ids_read(tracer, &of_tracer);
    if (of_tracer.len > 1)
        ids_read(pid, &of_process);
    if (of_process.len && of_process.len >= of_tracer.len)
        pid = of_process.items[of_tracer.len - 1];
    vec_free(&of_tracer);
    vec_free(&of_process);
    return pid;
}

struct search {
    pid_t tracer;
    char prefix[32];
    FILE *sockets; /* the list of those in the tracer's network namespace */
    int fd;
    int fault; /* an errno that kept us from knowing */
};

static void search_try(struct search *search, const char *name)
{
    AUTO_FD int fd = name_connect(name);
    if (fd < 0 && errno != ECONNREFUSED)
        search->fault = errno;
    if (fd >= 0 && rendezvous_peer(fd).pid == search->tracer)
        search->fd = TAKE_FD(fd);
}

/* The name of the next socket that could be the tracer's. It lies in `*line`. */
static const char *search_next(struct search *search, char **line, size_t *size)
{
    while (search->sockets && getline(line, size, search->sockets) > 0) {
        char *name = strstr(*line, " @");
        if (name && text_starts_with(name + 2, search->prefix)) {
            name[strcspn(name, "\n")] = '\0';
            return name + 2;
        }
    }
    return NULL;
}

static void search_here(struct search *search)
{
    search_try(search, search->prefix);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (const char *name; search->fd < 0 && (name = search_next(search, &line, &size));)
        search_try(search, name);
}

/* On a thread of its own, which alone changes its namespace. */
static void *search_there(void *context)
{
    struct search *search = context;
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", search->tracer);
    AUTO_FD int space = open(path, O_RDONLY | O_CLOEXEC);
    if (space >= 0 && setns(space, CLONE_NEWNET) == 0) {
        search_here(search);
        return NULL;
    }
    AUTO_FREE char *line = NULL;
    if (search_next(search, &line, &(size_t){0}))
        search->fault = ENETUNREACH;
    return NULL;
}

static bool is_in_other_network(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", pid);
    struct stat ours, theirs;
    return !stat("/proc/self/ns/net", &ours) && !stat(path, &theirs) &&
           ours.st_ino != theirs.st_ino;
}

struct error *rendezvous_connect(pid_t tracer, int *out)
{
    struct search search = {.tracer = tracer, .fd = -1};
    snprintf(search.prefix, sizeof search.prefix, "ptracer/%d/", rendezvous_id_for(tracer, tracer));
    AUTO_FREE char *path = xasprintf("/proc/%d/net/unix", tracer);
    search.sockets = fopen(path, "re");

    pthread_t thread;
    if (!is_in_other_network(tracer))
        search_here(&search);
    else if (!(search.fault = pthread_create(&thread, NULL, search_there, &search)))
        pthread_join(thread, NULL);
    if (search.sockets)
        fclose(search.sockets);

    *out = search.fd;
    if (search.fd >= 0 || !search.fault)
        return NULL;
    if (search.fault == ENETUNREACH)
        return error_new("it is in another network namespace; run this there, or as root");
    errno = search.fault;
    return error_errno("cannot connect");
}

int rendezvous_claim(pid_t pid)
{
    AUTO_FREE char *name = xasprintf("ptracer/claim/%d", pid);
    uint64_t deadline = clock_now() + CLAIM_PATIENCE;
    for (unsigned refusals = 0; refusals < CLAIM_MAX_REFUSALS && clock_now() < deadline;) {
        int claim = name_listen(name);
        if (claim >= 0 || errno != EADDRINUSE)
            return claim;
        AUTO_FD int holder = name_connect(name);
        struct ucred peer = rendezvous_peer(holder);
        if (holder < 0) {
            /* It has just let go, or is between bind and listen. */
            refusals++;
            poll(NULL, 0, 1);
        } else if (!rendezvous_trusts(peer.uid) || rendezvous_is_stopped(peer.pid)) {
            break;
        } else {
            /* It never accepts, so this wakes when its socket closes. */
            poll(&(struct pollfd){.fd = holder}, 1, 1000);
        }
    }
    return -1;
}
