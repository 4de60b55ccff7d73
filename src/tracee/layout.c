#include "tracee/layout.h"

const struct module *layout_find(const struct layout *layout, remote_addr address)
{
    size_t low = bisect(at, layout->modules.len, layout->modules.items[at].span.start <= address);
    const struct module *module = low ? &layout->modules.items[low - 1] : NULL;
    return module && span_holds(module->span, address) ? module : NULL;
}
