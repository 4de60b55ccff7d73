/* What another program execs. It builds for 32 bits too, and says whose privileges it has. */
#include "target.h"

TRACED long traced_triple(long x)
{
    return x * 3;
}

int main(void)
{
    for (long x = 1; next_request(); x++) {
        REQUIRE(traced_triple(x) == x * 3);
        print_line("user %d", (int)geteuid());
        if (sizeof x == 8)
            print_line("call %d traced_triple %ld return %ld 0", getpid(), x, x * 3);
    }
    return 0;
}
