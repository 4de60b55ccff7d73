/* A plugin for orders.c. It has a `scan` of its own, and a function with two names. */
static __attribute__((noipa)) long scan(long price)
{
    return price / 10;
}

long discount(long price)
{
    return price - scan(price);
}

long __rebate(long price) __attribute__((alias("discount")));
