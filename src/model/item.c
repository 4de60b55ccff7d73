#include "model/item.h"

static void term_free(struct term *term)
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
