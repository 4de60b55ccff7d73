/* Calls summed by their path. */
#pragma once

#include "base/arena.h"
#include "calltree/routines.h"
#include "calltree/tally.h"

enum {
    TREE_MAX_DEPTH = 1024, /* so a walk may recurse */
    TREE_MAX_NODES = 400000,
};

struct node {
    struct routine *routine; /* NULL for the root */
    struct node *parent, *child, *sibling;
    struct node *recent; /* the child that was wanted last */
    uint32_t id, depth;
    struct tally tally;
};

/** Zeroed is empty. */
struct tree {
    struct node root;
    struct routines routines;
    struct map nodes; /* by parent and routine */
    struct arena arena;
    uint64_t shortened; /* calls whose path passed a limit; their time stays where it was cut off */
    uint64_t inlined;   /* hits of inlined copies, which are not in it */
};

/** Adds the child if it is new. NULL if that would pass a limit. */
struct node *tree_child(struct tree *tree, struct node *parent, struct routine *routine);

/** A call_sink for a struct tree. */
void tree_take(void *context, const struct event *event, struct stack *stack,
               struct open_call *call);

typedef int node_order(const struct node *one, const struct node *other);

/** Orders every node's children, and sums the top level into the root. */
void tree_finish(struct tree *tree, node_order *order);

int node_by_name(const struct node *one, const struct node *other);
int node_by_total(const struct node *one, const struct node *other);

/** What to tell the user about the calls that it lacks, to be freed; or NULL. */
char *tree_warning(const struct tree *tree);

void tree_free(struct tree *tree);
