/* A small program to trace: it prices an order, one line of which it cannot fill. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum delivery {
    PICK_UP,
    POST,
    COURIER
};

struct line {
    const char *product;
    int count;
};

struct quote {
    double price;
    bool in_stock;
};

struct quote look_up(const char *product)
{
    if (strcmp(product, "tea") == 0)
        return (struct quote){4.5, true};
    if (strcmp(product, "kettle") == 0)
        return (struct quote){32, true};
    usleep(2000); /* asks the warehouse */
    return (struct quote){0, false};
}

double discount(double amount, int count)
{
    return count >= 10 ? amount / 8 : 0;
}

double line_total(const struct line *line)
{
    struct quote quote = look_up(line->product);
    if (!quote.in_stock)
        return 0;
    double amount = quote.price * line->count;
    return amount - discount(amount, line->count);
}

double postage(enum delivery delivery)
{
    return delivery == PICK_UP ? 0 : delivery == POST ? 3.5 : 12;
}

int main(void)
{
    const struct line order[] = {{"tea", 12}, {"teapot", 1}, {"kettle", 1}};
    double total = postage(COURIER);
    for (size_t i = 0; i < sizeof order / sizeof order[0]; i++)
        total += line_total(&order[i]);
    printf("total: %.2f\n", total);
    return 0;
}
