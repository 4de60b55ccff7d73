/* For a request N, calls step() N times, counting on from the last request. */
#include "target.h"

TRACED long step(long number, const char *parity)
{
    return number * 2 + (parity[0] == 'o');
}

int main(void)
{
    long number = 0;
    while (next_request())
        for (long left = request_number(); left > 0; left--, number++)
            REQUIRE(step(number, number % 2 ? "odd" : "even") == number * 2 + number % 2);
    return 0;
}
