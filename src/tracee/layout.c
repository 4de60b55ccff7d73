#include "tracee/layout.h"

const struct module *layout_find(const struct layout *layout, remote_addr address)
{
    size_t low = 0;
    size_t high = layout->modules.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (layout->modules.items[middle].span.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct module *module = low ? &layout->modules.items[low - 1] : NULL;
    return module && span_holds(module->span, address) ? module : NULL;
}
