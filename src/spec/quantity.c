#include "spec/quantity.h"

#include "base/clock.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

struct unit {
    const char *names; /* each followed by a space; a lone space stands for no unit */
    uint64_t scale;
};

struct measure {
    const char *what, *example;
    bool is_whole, ignores_case;
    struct unit units[7];
};

static const struct measure times = {
    "a time",
    "give a number and a unit (ns, us, ms, s, m or h), as in 10ms",
    .units = {{"ns nsec ", 1},
              {"us usec µs ", MICROSECOND},
              {"ms msec ", MILLISECOND},
              {"s sec ", SECOND},
              {"m min ", 60 * SECOND},
              {"h ", 3600 * SECOND}},
};

static const struct measure sizes = {
    "a size",
    "give bytes, or a number with K, M, G or T, as in 16M",
    .ignores_case = true,
    .units = {{" b ", 1},
              {"k kb kib ", UINT64_C(1) << 10},
              {"m mb mib ", UINT64_C(1) << 20},
              {"g gb gib ", UINT64_C(1) << 30},
              {"t tb tib ", UINT64_C(1) << 40}},
};

static const struct measure counts = {"a whole number", "give digits only", .is_whole = true,
                                      .units = {{" ", 1}}};

static const struct measure percents = {"a percentage", "give a number such as 2.5",
                                        .units = {{" % ", 10000}}};

/* 0 if the measure has no such unit. */
static uint64_t unit_scale(const struct measure *measure, const char *name)
{
    int (*compare)(const char *, const char *, size_t) =
        measure->ignores_case ? strncasecmp : strncmp;
    size_t len = strlen(name);
    for (const struct unit *unit = measure->units; unit->names; unit++)
        for (const char *each = unit->names; *each; each = strchr(each, ' ') + 1)
            if (strcspn(each, " ") == len && compare(each, name, len) == 0)
                return unit->scale;
    return 0;
}

/* In integers throughout, since a double would turn 0.3s into 299999999ns. */
static struct error *quantity_parse(const struct measure *measure, const char *text, uint64_t *out)
{
    const char *at = text;
    unsigned __int128 whole = 0, fraction = 0, divisor = 1;
    for (; isdigit((unsigned char)*at); at++)
        if (whole <= UINT64_MAX)
            whole = whole * 10 + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1]) && !measure->is_whole)
        for (at++; isdigit((unsigned char)*at); at++)
            if (divisor <= UINT64_MAX) {
                fraction = fraction * 10 + (*at - '0');
                divisor *= 10;
            }

    bool is_zero = !whole && !fraction;
    uint64_t scale = is_zero && !*at ? 1 : unit_scale(measure, at);
    if (at == text || !scale)
        return error_usage("'%s' is not %s; %s", text, measure->what, measure->example);

    /* Rounded up, so that a tiny limit does not turn into 0, which means none. */
    unsigned __int128 total = whole * scale + (fraction * scale + divisor - 1) / divisor;
    if (total > INT64_MAX)
        return error_usage("'%s' is too large", text);
    *out = (uint64_t)total;
    return NULL;
}

struct error *quantity_time(const char *text, uint64_t *out)
{
    return quantity_parse(&times, text, out);
}

struct error *quantity_size(const char *text, uint64_t *out)
{
    return quantity_parse(&sizes, text, out);
}

struct error *quantity_count(const char *text, uint64_t *out)
{
    return quantity_parse(&counts, text, out);
}

struct error *quantity_percent(const char *text, uint64_t *out)
{
    return quantity_parse(&percents, text, out);
}
