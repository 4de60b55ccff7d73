/* Serves N orders for a request N; for a negative one, it goes on until the next request. */
#include "target.h"

#include <poll.h>

struct order {
    long number;
    const char *product;
};

TRACED long price_of(const char *product)
{
    return (long)strlen(product);
}

TRACED long serve_order(const struct order *order, int quantity)
{
    return price_of(order->product) * quantity;
}

TRACED void serve_nobody(void)
{
}

int main(void)
{
    struct order order = {0, "tea"};
    while (next_request()) {
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        for (long left = request_number(); left < 0 ? !poll(&input, 1, 1) : left--; order.number++)
            REQUIRE(serve_order(&order, 2) == 6);
    }
    return 0;
}
