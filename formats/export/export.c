#include "formats/export/export.h"

const struct exporter *exporter_named(const char *name)
{
    static const struct exporter *const exporters[] = {
        &json_exporter,   &chrome_exporter,     &ctf_exporter,
        &folded_exporter, &flamegraph_exporter, &graphviz_exporter,
    };
    for (size_t i = 0; i < COUNT(exporters); i++)
        if (!strcmp(exporters[i]->name, name))
            return exporters[i];
    return NULL;
}

const char *sources_thread_name(struct source *const *sources, size_t count, int32_t pid,
                                int32_t tid)
{
    const char *name = NULL;
    while (!name && count-- > 0)
        name = notes_thread_name(&sources[count]->notes, pid, tid);
    return name;
}
