/* Functions whose symbols name a resolver, which picks the implementation. */
#include "hazard.h"

static volatile int resolutions;

TRACED long chosen(long x)
{
    return mix(x);
}

TRACED long passed_over(long x)
{
    return -x;
}

/* It has an effect, so a tracer must not run it for its own purposes. */
static long (*resolve(void))(long)
{
    return resolutions++ < 100 ? chosen : passed_over;
}

long traced_indirect(long x) __attribute__((ifunc("resolve")));

SCENARIO(called_by_name)
{
    int at_start = resolutions;
    while (next_round()) {
        for (long x = 0; x < 3; x++)
            REQUIRE(CALL(traced_indirect, x) == mix(x));
        REQUIRE(resolutions == at_start);
    }
}

SCENARIO(called_by_pointer)
{
    long (*volatile pointer)(long) = traced_indirect;
    while (next_round()) {
        struct expected_call *call = expect_call("traced_indirect", fresh_number());
        REQUIRE(expect_return(call, pointer(call->argument)) == mix(call->argument));
    }
}
