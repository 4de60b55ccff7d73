/* The places that may call each local function, found in one pass over the code. */
#include "debuginfo/private.h"

static void note_branch(void *context, file_addr from, file_addr target)
{
    struct image *image = context;
    address_list *list = map_get(&image->branches, target);
    if (list)
        vec_push(list, from);
}

const file_addr *function_branches(const struct function *function, branch_finder *finder,
                                   size_t *count)
{
    struct image *image = function->image;
    if (!image->has_branches) {
        image_load_symbols(image);
        vec_foreach(symbol, &image->symbols)
            if ((*symbol)->function.is_local)
                map_put(&image->branches, (*symbol)->function.address,
                        ARENA_NEW(&image->arena, address_list, 1));
        vec_foreach(segment, &image->segments)
            if (segment->executable)
                finder(image_bytes_at(image, segment->address), segment->address, note_branch,
                       image);
        image->has_branches = true;
    }
    const address_list *list = map_get(&image->branches, function->address);
    *count = list ? list->len : 0;
    return list ? list->items : NULL;
}
