/* The arguments of -P, -U, -A, -R, -T, -F, -N, -C, -H and --signal. */
#pragma once

#include "base/error.h"
#include "model/command.h"

enum {
    RULE_MAX_LENGTH = 16384
};

/**
 * Appends one rule for each part of `text` between semicolons. An error points at the place, and
 * leaves `out` as it was.
 */
MUST_USE struct error *rules_parse(enum rule_kind kind, const char *text, enum match_style style,
                                   struct rules *out);

/** Gives up the list's share of each rule. */
void rules_free(struct rules *rules);

/** Takes another share, on any thread, for rule_free to give up. */
struct rule *rule_share(struct rule *rule);
void rule_free(struct rule *rule);

/** SIGNAL@ACTION,... */
MUST_USE struct error *signal_trigger_parse(const char *text, struct signal_trigger *out);

struct action_name {
    const char *name; /* it ends in '=' if a value follows */
    unsigned action;  /* 0 for `clear` */
};

/** The actions of -T, up to one with no name. */
const struct action_name *action_names(void);
