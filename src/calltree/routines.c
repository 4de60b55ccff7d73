#include "calltree/routines.h"

#include "base/text.h"

struct routine *routines_named(struct routines *routines, const char *name, const char *module)
{
    uint64_t hash = map_hash(name, strlen(name));
    struct routine *first = map_get(&routines->by_name, hash);
    struct routine *namesake = NULL;
    for (struct routine *each = first; each; each = each->next) {
        if (strcmp(each->name, name) != 0)
            continue;
        if (!strcmp(each->module, module))
            return each;
        namesake = each;
    }
    struct routine *routine = NEW(struct routine);
    *routine = (struct routine){(uint32_t)routines->all.len, name, module, namesake != NULL,
                                .next = first};
    if (namesake)
        namesake->has_namesake = true;
    vec_push(&routines->all, routine);
    map_put(&routines->by_name, hash, routine);
    return routine;
}

struct routine *routines_add_(struct routines *routines, const struct definition *definition)
{
    while (routines->by_definition.len <= definition->id)
        vec_push(&routines->by_definition, NULL);
    return routines->by_definition.items[definition->id] =
               routines_named(routines, definition->function, definition->module);
}

uint32_t routines_count_(struct routines *routines, struct routine *routine,
                         const struct stack *stack, int change)
{
    uint64_t key = (uint64_t)stack->serial << 32 | routine->id;
    uintptr_t count = (uintptr_t)map_get(&routines->open, key) + change;
    routine->elsewhere += change;
    if (count)
        map_put(&routines->open, key, (void *)count);
    else
        map_remove(&routines->open, key);
    return (uint32_t)count;
}

void routines_free(struct routines *routines)
{
    vec_foreach(routine, &routines->all)
        free(*routine);
    vec_free(&routines->all);
    vec_free(&routines->by_definition);
    map_free(&routines->by_name);
    map_free(&routines->open);
}

void routine_show(struct buffer *out, const struct routine *routine)
{
    text_escape(out, bytes_of_text(routine->name), 0);
    if (routine->has_namesake) {
        buffer_add_byte(out, '@');
        text_escape(out, bytes_of_text(routine->module), 0);
    }
}
