/* Compiling what a spec asks of one function into a plan. */
#pragma once

#include "debuginfo/functions.h"
#include "model/item.h"
#include "model/plan.h"

enum {
    STRING_SIZE_DEFAULT = 256,
    STRING_SIZE_MAX = 1 << 20,
};

/** All of it is borrowed for the call alone, but for the images, which must outlive the plan. */
struct plan_request {
    const struct function *function;
    struct items entry, exit;

    /* How many of the last items of each list only a condition needs: see phase.shown. */
    size_t entry_hidden, exit_hidden;

    bool all_arguments; /* a bare -A, or -a */
    bool return_value;  /* any -R: with no prototype it is the calling convention's word */
    bool known_result;  /* -a: the return value, if the function is known to have one */
    bool backtrace;

    /*
     * An item that cannot apply becomes an unavailable value, and not an error. For functions that
     * a wide pattern chose, and for those found when it is too late to refuse.
     */
    bool lenient;

    size_t string_size;  /* 0 for the default */
    struct image *types; /* --types, or NULL */

    /* Where else to look for a global or the type of a cast, the executable first. May be empty. */
    struct image *const *others;
    size_t other_count;
};

/**
 * The entry's fields are the automatic arguments and then the items, in order; the exit's are the
 * return value and then the items. Keys are unique: an item with the key of an earlier field takes
 * that field's place, or if it is hidden adds nothing. So find an item's field by its key. The
 * return value's key is "retval", and a void function has none. An inlined copy has no exit fields.
 *
 * A spec that cannot apply is a usage error, which names the function and the item. A request for
 * a backtrace loads the DWARF of `others`, so that no thread has to wait for that.
 */
MUST_USE struct error *plan_compile(const struct plan_request *request, struct plan **out);

/** The plan's fields and their types go with it. Accepts NULL. */
void plan_free(struct plan *plan);
DEFINE_AUTO(plan)

/**
 * For completion: appends the names that could follow `prefix` in an item of this function, which
 * are its parameters if `prefix` is NULL and else the members of that item. The caller frees each.
 */
struct name_list {
    char **items;
    size_t len, cap;
};
void plan_list_names(const struct function *function, const struct item *prefix,
                     struct name_list *out);
