/* One call for each kind of C type, and for each kind of bad pointer. */
#include "target.h"

#include <complex.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <sys/mman.h>

typedef unsigned long ticket;
enum state {
    IDLE,
    BUSY,
    GONE = -4
};
enum mode {
    O_FAST = 1,
    O_SAFE = 2,
    O_LOUD = 8,
    O_BOTH = 3
};

struct point {
    int x, y;
};

struct node {
    const char *name;
    struct node *next;
    struct point corner;
    short sides[3];
    char tag[4];
    unsigned ready : 1;
    int tilt : 5;
    union {
        int whole;
        unsigned char first;
    };
    int grid[2][2];
};

struct packet {
    int len;
    char text[];
};

struct reply {
    long status, size, age;
};

int verbosity = 3;
static struct point origin = {7, 8};
__thread long mine = 41;

TRACED void integers(int8_t a, uint16_t b, int c, ticket d, __int128 e, unsigned __int128 f, bool g,
                     char h)
{
    REQUIRE(a && b && c && d && e && f && g && h);
}

TRACED enum state enums(enum state state, enum mode mode, enum mode both, enum state nameless)
{
    return mode && both && nameless ? state : IDLE;
}

TRACED long double reals(float a, int between, double b, long double c, double complex d, double e)
{
    return isnan(e) ? a + between + b + c + creal(d) : 0;
}

TRACED int compare(const void *a, const void *b)
{
    return a != b;
}

TRACED void callback(int (*how)(const void *, const void *), void (*none)(void))
{
    REQUIRE(how && !none);
}

TRACED struct reply walk(struct node *node, void *hidden)
{
    static int visits = 10;
    return (struct reply){node != NULL, hidden != NULL, visits++};
}

TRACED int receive(struct packet *packet, char **name, int *size, unsigned char *data, int len)
{
    *name = "found";
    *size = packet->len;
    memset(data, 0xab, len);
    errno = ENOENT;
    return 2;
}

TRACED void text(const char *s)
{
    (void)s;
}

TRACED void large(int (*numbers)[100])
{
    (void)numbers;
}

TRACED double variadic(int count, ...)
{
    return count;
}

TRACED __attribute__((ms_abi)) long foreign(long a, long b)
{
    return a - b;
}

static void strings(void)
{
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && munmap(page + 4096, 4096) == 0);
    memset(page, 'x', 4096);
    text("12345678");
    text("123456789");
    text(NULL);
    text((char *)8);
    text((char *)-1);
    text(page + 4093);
    text("\x1b[2J\xff\n");
    text(page + 1000);
}

int main(void)
{
    integers(-8, 65535, -70000, ULONG_MAX, -((__int128)1 << 100), ~(unsigned __int128)0, true, 'A');
    enums(GONE, O_FAST | O_LOUD, O_BOTH, 9);
    reals(0.5F, 1, -2.25, 1024.125L, 3 + 4 * I, NAN);
    callback(compare, NULL);
    struct node node = {"first", &node, {1, 2},   {3, -4, 5},      "abcd",
                        1,       -9,    {0x1234}, {{1, 2}, {3, 4}}};
    origin.x += verbosity - 3;
    walk(&node, &origin);
    walk(NULL, NULL);
    walk((struct node *)16, NULL);
    static struct packet packet = {5, "hello"};
    char *name = NULL;
    int size = 0;
    unsigned char data[4] = {1, 2, 3, 4};
    errno = EINTR;
    receive(&packet, &name, &size, data, 3);
    strings();
    static int numbers[100] = {9};
    large(&numbers);
    variadic(2, 1.5, 77L, "more");
    return foreign(5, 3) != 2;
}
