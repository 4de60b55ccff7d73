#include "engine/jump/edits.h"

#include "arch/arch.h"

struct page {
    size_t first, end; /* of what has changed */
    uint8_t bytes[ARCH_PAGE_SIZE];
};

static struct page *page_of(struct edits *edits, remote_addr address)
{
    remote_addr start = address - address % ARCH_PAGE_SIZE;
    struct page *page = map_get(&edits->pages, start);
    if (page)
        return page;
    page = xmalloc(sizeof *page);
    if (memory_peek(edits->memory, start, page->bytes, ARCH_PAGE_SIZE) != ARCH_PAGE_SIZE) {
        free(page);
        return NULL;
    }
    page->first = ARCH_PAGE_SIZE;
    page->end = 0;
    map_put(&edits->pages, start, page);
    return page;
}

bool edits_read(struct edits *edits, remote_addr from, void *into, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const struct page *page = page_of(edits, from + i);
        if (!page)
            return false;
        ((uint8_t *)into)[i] = page->bytes[(from + i) % ARCH_PAGE_SIZE];
    }
    return true;
}

void edits_write(struct edits *edits, remote_addr to, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        struct page *page = page_of(edits, to + i);
        size_t at = (to + i) % ARCH_PAGE_SIZE;
        if (!page)
            return;
        page->bytes[at] = ((const uint8_t *)data)[i];
        page->first = at < page->first ? at : page->first;
        page->end = at >= page->end ? at + 1 : page->end;
    }
}

struct error *edits_flush(struct edits *edits)
{
    struct error *err = NULL;
    map_foreach(entry, &edits->pages) {
        struct page *page = entry->value;
        if (page->first < page->end)
            err =
                error_first(err, memory_write(edits->memory, entry->key + page->first,
                                              page->bytes + page->first, page->end - page->first));
        free(page);
    }
    map_free(&edits->pages);
    return err;
}
