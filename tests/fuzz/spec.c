/* The first byte picks the option and the kind of match; the rest is its argument. */
#include "fuzz.h"
#include "spec/pattern.h"
#include "spec/rule.h"

static void rule_check(const struct rule *rule, enum match_style style)
{
    pattern_fits(&rule->pattern, "some_space::function_name");
    /* A rule's text is what a session keeps of it. */
    SCOPED(rules) struct rules again = {0};
    if (rules_parse(rule->kind, rule->text, style, &again) || again.len != 1 ||
        again.items[0]->actions != rule->actions || again.items[0]->items.len != rule->items.len)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char kinds[] = "PUARTFNCH";
    if (!size)
        return 0;
    AUTO_FREE char *text = xstrndup((const char *)data + 1, size - 1);
    error_free(signal_trigger_parse(text, &(struct signal_trigger){0}));

    enum match_style style = data[0] / strlen(kinds) % 3;
    SCOPED(rules) struct rules rules = {0};
    AUTO(error)
    struct error *err = rules_parse(kinds[data[0] % strlen(kinds)], text, style, &rules);
    if (err ? err->kind != ERROR_USAGE || rules.len : !rules.len)
        abort();
    vec_foreach(rule, &rules)
        rule_check(*rule, style);
    return 0;
}
