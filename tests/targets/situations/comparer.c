/* For a request N, calls memcmp, an IFUNC, N times or else once, with lengths from 1000 up. */
#include "target.h"

int main(void)
{
    static char left[2000], right[2000] = {1};
    while (next_request())
        for (long i = 0; i < (request_number() ?: 1); i++)
            REQUIRE(memcmp(left, right, 1000 + i) < 0);
    return 0;
}
