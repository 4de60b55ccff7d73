#include "session/complete.h"

#include "base/text.h"
#include "capture/compile.h"
#include "spec/item.h"

enum {
    MAX_CANDIDATES = 2000
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void candidate_add(struct buffer *out, struct bytes head, const char *name)
{
    buffer_add(out, head.data, head.len);
    text_escape(out, bytes_of_text(name), 0);
    buffer_add_byte(out, '\n');
}

void complete_function(const struct targets *targets, const char *prefix, struct buffer *out)
{
    struct function_list functions = {0};
    vec_foreach(known, &targets->images)
        if (engine_has_loaded(targets->engine, known->image))
            functions_all(known->image, &functions);
    VEC(const char *) names = {0};
    vec_foreach(function, &functions) {
        const char *name = function_name(*function, NAME_SIMPLE);
        if (text_starts_with(name, prefix))
            vec_push(&names, name);
    }
    vec_sort(&names, compare_names);
    /* The last is always given, so that the common prefix of a cut list is still the true one. */
    for (size_t i = 0; i < names.len; i++)
        if ((i < MAX_CANDIDATES || i + 1 == names.len) &&
            (i + 1 == names.len || strcmp(names.items[i], names.items[i + 1]) != 0))
            candidate_add(out, (struct bytes){0}, names.items[i]);
    vec_free(&names);
    vec_free(&functions);
}

static const struct function *function_find(const struct targets *targets, const char *name)
{
    struct function_list found = {0};
    for (size_t i = 0; i < targets->search_order.len && !found.len; i++)
        functions_named(targets->search_order.items[i], name, &found);
    const struct function *function = found.len ? found.items[0] : NULL;
    vec_free(&found);
    return function;
}

/* Lists what can follow `head`: "", some stars, or an item and then "->" or ".". */
static void names_after(const struct function *function, struct bytes head, struct name_list *out)
{
    AUTO_FREE char *text = xstrndup((const char *)head.data, head.len);
    char *start = text + strspn(text, "*");
    size_t len = strlen(start);
    if (!len) {
        plan_list_names(function, NULL, out);
        return;
    }
    start[len - (start[len - 1] == '>' && len > 1 ? 2 : 1)] = '\0';
    AUTO(item) struct item *item = NULL;
    AUTO(error) struct error *err = item_parse(start, &(size_t){0}, &item);
    if (!err)
        plan_list_names(function, item, out);
}

void complete_item(const struct targets *targets, const char *text, struct buffer *out)
{
    const char *partial = strrchr(text, '@');
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "@"));
    const struct function *function = partial ? function_find(targets, name) : NULL;
    if (!function)
        return;
    const char *word = ++partial;
    for (const char *at = partial; *at; at++)
        word = strchr("*>.", *at) ? at + 1 : word;

    struct bytes head = bytes_of(partial, word - partial);
    struct name_list names = {0};
    names_after(function, head, &names);
    vec_foreach(each, &names) {
        if (text_starts_with(*each, word))
            candidate_add(out, head, *each);
        free(*each);
    }
    vec_free(&names);
}
