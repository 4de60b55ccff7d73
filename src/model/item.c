#include "model/item.h"

static struct term *term_copy(const struct term *term)
{
    if (!term)
        return NULL;
    struct term *copy = xmemdup(term, sizeof *term);
    copy->name = term->name ? xstrdup(term->name) : NULL;
    copy->register_name = term->register_name ? xstrdup(term->register_name) : NULL;
    copy->operand = term_copy(term->operand);
    return copy;
}

void term_free(struct term *term)
{
    while (term) {
        struct term *operand = term->operand;
        free(term->name);
        free(term->register_name);
        free(term);
        term = operand;
    }
}

const struct term *term_root(const struct term *term)
{
    while (term->operand)
        term = term->operand;
    return term;
}

struct item *item_copy(const struct item *item)
{
    struct item *copy = xmemdup(item, sizeof *item);
    copy->text = xstrdup(item->text);
    copy->key = xstrdup(item->key);
    copy->term = term_copy(item->term);
    copy->length_item = item->length_item ? item_copy(item->length_item) : NULL;
    return copy;
}

void item_free(struct item *item)
{
    if (!item)
        return;
    free(item->text);
    free(item->key);
    term_free(item->term);
    item_free(item->length_item);
    free(item);
}

bool item_needs_return(const struct item *item)
{
    return term_root(item->term)->kind == TERM_RETVAL ||
           (item->length_item && item_needs_return(item->length_item));
}
