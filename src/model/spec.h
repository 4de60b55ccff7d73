/* What the user asks of functions: patterns, items, actions and conditions, as ordered rules. */
#pragma once

#include "base/bytes.h"
#include "model/address.h"

struct item;

enum match_style {
    MATCH_REGEX,
    MATCH_GLOB,
    MATCH_SIMPLE,
};

enum pattern_scope {
    SCOPE_DEFAULT, /* no @MODULE: an exact name in every module, a wildcard in the executable */
    SCOPE_MODULE,  /* files whose base name starts with `module` */
    SCOPE_ALL,     /* every module */
    SCOPE_PLT,     /* the library calls that the executable makes */
};

struct wildcard;

/** spec/pattern.h matches it. */
struct pattern {
    char *name; /* as typed, less the module */
    enum pattern_scope scope;
    char *module; /* SCOPE_MODULE; else NULL */
    bool is_address;
    file_addr address;
    struct wildcard *wildcard; /* NULL if the name can only be an exact one */
};

enum operand_kind {
    OPERAND_ITEM,
    OPERAND_DURATION,
    OPERAND_TID,
    OPERAND_INTEGER, /* also a character, a time in nanoseconds, true, false and NULL */
    OPERAND_REAL,
    OPERAND_STRING,
};

struct operand {
    enum operand_kind kind;
    size_t item; /* an index into the condition's items */
    __int128 integer;
    double real;
    struct buffer string;
};

enum test_kind {
    TEST_OR,
    TEST_AND,
    TEST_NOT,
    TEST_TRUE, /* one operand, which is not zero or null */
    TEST_EQUAL,
    TEST_UNEQUAL,
    TEST_LESS,
    TEST_LESS_OR_EQUAL,
    TEST_GREATER,
    TEST_GREATER_OR_EQUAL,
};

/** One side of a comparison: `value & mask`, or the value alone. */
struct side {
    struct operand value, mask;
    bool is_masked;
};

struct test {
    enum test_kind kind;
    size_t first, second;    /* OR, AND, NOT: indexes of earlier tests */
    struct side left, right; /* the other kinds */
};

/** An item that a condition reads. It must be recorded, under its key, for the condition to work.
 */
struct condition_item {
    struct item *item;
    const char *key;
    bool at_exit; /* it starts from retval or errno; the others are read at entry */
};

enum {
    CONDITION_MAX_TESTS = 128,
    CONDITION_MAX_NESTING = 32,
};

struct condition {
    char *text;
    VEC(struct test) tests; /* the last is the whole condition */
    VEC(struct condition_item) items;
    bool needs_exit; /* it reads dur, or an item at exit */
};

enum action {
    ACTION_BACKTRACE = 1 << 0,
    ACTION_TRACE_ON = 1 << 1,
    ACTION_TRACE_OFF = 1 << 2,
    ACTION_SESSION_START = 1 << 3,
    ACTION_SESSION_STOP = 1 << 4,
    ACTION_SNAPSHOT = 1 << 5,
    ACTION_FINISH = 1 << 6,
    ACTION_FILTER = 1 << 7,
    ACTION_NOTRACE = 1 << 8,
    ACTION_HIDE = 1 << 9,
    ACTION_CALLER = 1 << 10,
    ACTION_DEPTH = 1 << 11,
    ACTION_TIME = 1 << 12,

    /* Those that steer the recording, and that a signal can run too. The rest shape the trace. */
    ACTIONS_CONTROL = ACTION_TRACE_ON | ACTION_TRACE_OFF | ACTION_SESSION_START |
                      ACTION_SESSION_STOP | ACTION_SNAPSHOT | ACTION_FINISH,
};

/** The value of each is its option's letter. */
enum rule_kind {
    RULE_TRACE = 'P',
    RULE_UNTRACE = 'U',
    RULE_ARGUMENTS = 'A',
    RULE_RETVAL = 'R',
    RULE_TRIGGER = 'T',
    RULE_FILTER = 'F',
    RULE_NOTRACE = 'N',
    RULE_CALLER = 'C',
    RULE_HIDE = 'H',
};

/** One pattern of one option. Immutable, and shared by count: see spec/rule.h. */
struct rule {
    _Atomic unsigned references;
    enum rule_kind kind;
    char *text; /* the option's argument, or this part of it */
    struct pattern pattern;

    /*
     * `clear`: first drop what earlier rules of this kind gave the function. That of -T drops what
     * -F, -N, -C and -H gave it too.
     */
    bool clears;

    VEC(struct item *) items;    /* -A and -R */
    bool is_bare;                /* -A and -R with no item and no clear: all, from DWARF */
    unsigned actions;            /* enum action; -F, -N, -C and -H have theirs here too */
    uint32_t depth;              /* ACTION_DEPTH */
    uint64_t time;               /* ACTION_TIME */
    struct condition *condition; /* or NULL; with no action, it keeps the calls that match */
};

struct rules {
    struct rule **items;
    size_t len, cap;
};

/** Whether the rule makes its functions traced. A filter does not, nor does `clear` alone. */
static inline bool rule_selects(const struct rule *rule)
{
    if (rule->kind == RULE_TRIGGER)
        return rule->actions || rule->condition;
    return rule->kind == RULE_TRACE || rule->is_bare || rule->items.len;
}
