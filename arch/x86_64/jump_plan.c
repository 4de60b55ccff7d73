/* Choosing windows. One of five bytes holds a jump; one of two holds a hop to an island. */
#include "arch/x86_64/jump_body.h"

enum {
    HOP_SIZE = 2,
    HOP_BACK = 128,
    HOP_FORWARD = 127,
};

/* Lines from `first` up to `end`, then dead ones up to `padded`. */
struct draft {
    size_t first, end, padded;
    size_t used; /* bytes from its start that hold jumps */
    file_addr island;
};

struct planner {
    const struct body *body;
    const struct window_request *request;
    VEC(struct draft) drafts;
    bool *is_taken; /* for each line */
};

static const struct line *line_at(const struct planner *planner, size_t index)
{
    return &planner->body->lines.items[index];
}

/* `index` may be one past the last. */
static file_addr address_of(const struct planner *planner, size_t index)
{
    const struct body *body = planner->body;
    return index < body->lines.len ? body->extent.start + line_at(planner, index)->offset
                                   : arch_body_span(body).end;
}

static size_t size_of(const struct planner *planner, const struct draft *draft)
{
    return address_of(planner, draft->padded) - address_of(planner, draft->first);
}

static bool share_page(file_addr a, file_addr b)
{
    return a / ARCH_PAGE_SIZE == b / ARCH_PAGE_SIZE;
}

static enum restraint restraint_of(const struct planner *planner, size_t index)
{
    return planner->request->restraint(planner->request->context, address_of(planner, index));
}

static bool is_label(const struct planner *planner, size_t index)
{
    return line_at(planner, index)->is_label || restraint_of(planner, index) == RESTRAINT_LABEL;
}

static bool can_move(const struct planner *planner, size_t index)
{
    const struct line *line = line_at(planner, index);
    return line->is_movable && !line->is_dead && !planner->is_taken[index] &&
           restraint_of(planner, index) != RESTRAINT_PINNED;
}

static bool grow_forward(const struct planner *planner, struct draft *draft)
{
    size_t next = draft->padded;
    if (next == planner->body->lines.len || planner->is_taken[next])
        return false;
    const struct line *line = line_at(planner, next);
    if (line->is_dead)
        draft->padded++;
    else if (!is_label(planner, next) && can_move(planner, next))
        draft->padded = ++draft->end;
    return draft->padded > next;
}

static bool grow_backward(const struct planner *planner, struct draft *draft)
{
    if (is_label(planner, draft->first) || !can_move(planner, draft->first - 1))
        return false;
    draft->first--;
    return true;
}

static bool holds(const struct planner *planner, const struct draft *draft, size_t size)
{
    file_addr start = address_of(planner, draft->first);
    return size_of(planner, draft) >= size && share_page(start, start + size - 1);
}

/* Grows it until it holds `size` bytes, or can grow no more. */
static bool grow(const struct planner *planner, struct draft *draft, size_t size)
{
    while (size_of(planner, draft) < size && grow_forward(planner, draft))
        continue;
    while (!holds(planner, draft, size) && grow_backward(planner, draft))
        continue;
    return holds(planner, draft, size);
}

static void take(struct planner *planner, const struct draft *draft, bool is_taken)
{
    for (size_t i = draft->first; i < draft->padded; i++)
        planner->is_taken[i] = is_taken;
}

/* Too little is left after the window before, so that one takes it in. */
static bool join_previous(struct planner *planner, const struct draft *draft)
{
    struct draft *previous = planner->drafts.len ? &vec_last(&planner->drafts) : NULL;
    if (!previous || previous->end != draft->first || is_label(planner, draft->first) ||
        size_of(planner, previous) + size_of(planner, draft) > WINDOW_MAX_SIZE)
        return false;
    previous->end = draft->end;
    previous->padded = draft->padded;
    take(planner, previous, true);
    return true;
}

static const char *entry_refusal(const struct planner *planner, const struct draft *draft)
{
    if (size_of(planner, draft) >= JUMP_SIZE)
        return "a jump at its entry would cross a page";
    if (planner->body->is_opaque)
        return "it computes addresses within its own code";
    if (restraint_of(planner, draft->padded) == RESTRAINT_LABEL)
        return "a signal handler returns into its first five bytes";
    if (!is_label(planner, draft->padded))
        return "one of its first instructions cannot be moved";
    return "a branch, a table or a return leads into its first five bytes";
}

static const char *draft_for(struct planner *planner, const struct wish *wish)
{
    size_t index;
    if (!x86_body_find(planner->body, wish->address, &index) || line_at(planner, index)->is_dead)
        return "it does not start at an instruction";
    if (planner->is_taken[index])
        return NULL;
    if (wish->is_entry && wish->address + JUMP_SIZE > planner->body->extent.end)
        return "it is shorter than a jump";
    if (!can_move(planner, index))
        return "its first instruction cannot be moved";

    struct draft draft = {index, index + 1, index + 1, .used = JUMP_SIZE};
    bool fits = grow(planner, &draft, JUMP_SIZE);
    if (wish->is_entry && !fits)
        return entry_refusal(planner, &draft);
    if (!fits && join_previous(planner, &draft))
        return NULL;
    if (!fits && !holds(planner, &draft, HOP_SIZE))
        return "there is no room for a jump";
    draft.used = fits ? JUMP_SIZE : HOP_SIZE;
    take(planner, &draft, true);
    vec_push(&planner->drafts, draft);
    return NULL;
}

static bool can_hop(file_addr from, file_addr island)
{
    int64_t distance = (int64_t)(island - from - HOP_SIZE);
    return distance >= -HOP_BACK && distance <= HOP_FORWARD && share_page(from, island) &&
           share_page(from, island + JUMP_SIZE - 1);
}

/* The bytes of a window that follow its own jump, and more of them if it can grow. */
static file_addr island_in_window(struct planner *planner, file_addr from)
{
    vec_foreach(host, &planner->drafts) {
        file_addr start = address_of(planner, host->first);
        if (host->used < JUMP_SIZE || !can_hop(from, start + host->used) ||
            !share_page(from, start))
            continue;
        struct draft grown = *host;
        while (size_of(planner, &grown) < host->used + JUMP_SIZE && grow_forward(planner, &grown))
            continue;
        if (size_of(planner, &grown) < host->used + JUMP_SIZE ||
            size_of(planner, &grown) > WINDOW_MAX_SIZE)
            continue;
        *host = grown;
        host->used += JUMP_SIZE;
        take(planner, host, true);
        return start + host->used - JUMP_SIZE;
    }
    return 0;
}

static file_addr island_in_padding(struct planner *planner, file_addr from, size_t index)
{
    struct draft padding = {index, index, index + 1, 0, 0};
    if (!line_at(planner, index)->is_dead || planner->is_taken[index] ||
        !can_hop(from, address_of(planner, index)))
        return 0;
    while (size_of(planner, &padding) < JUMP_SIZE)
        if (!grow_forward(planner, &padding))
            return 0;
    take(planner, &padding, true);
    return address_of(planner, index);
}

/*
 * Code that runs straight from or into a call or a return is the compiler's. Other code may be a
 * hot loop, or a restartable sequence, whose addresses the kernel goes by.
 */
static bool is_ordinary(const struct planner *planner, size_t index)
{
    size_t first = index, last = index;
    while (!line_at(planner, first)->is_label)
        first--;
    while (last + 1 < planner->body->lines.len && !line_at(planner, last + 1)->is_label &&
           !line_at(planner, last + 1)->is_dead)
        last++;
    return !first || x86_line_calls(line_at(planner, first - 1)) ||
           x86_line_calls(line_at(planner, last)) || line_at(planner, last)->flow == FLOW_RETURN;
}

/* Moves ten bytes of code out only to use the second five. */
static file_addr island_from_donor(struct planner *planner, file_addr from, size_t index)
{
    struct draft donor = {index, index + 1, index + 1, .used = 2 * JUMP_SIZE};
    if (!can_move(planner, index) || !grow(planner, &donor, donor.used) ||
        !is_ordinary(planner, index))
        return 0;
    file_addr island = address_of(planner, donor.first) + JUMP_SIZE;
    if (!can_hop(from, island))
        return 0;
    take(planner, &donor, true);
    vec_push(&planner->drafts, donor);
    return island;
}

static file_addr find_island(struct planner *planner, size_t index)
{
    file_addr from = address_of(planner, index), island = 0;
    size_t low = index, high = index;
    while (low && from - address_of(planner, low - 1) <= HOP_BACK)
        low--;
    while (high < planner->body->lines.len && address_of(planner, high) - from <= HOP_BACK)
        high++;
    for (size_t i = low; !island && i < high; i++)
        island = island_in_padding(planner, from, i);
    if (!island)
        island = island_in_window(planner, from);
    for (size_t i = low; !island && i < high; i++)
        island = island_from_donor(planner, from, i);
    return island;
}

static void refuse_within(const struct planner *planner, struct span code)
{
    struct wish *wishes = planner->request->wishes;
    for (size_t i = 0; i < planner->request->wish_count; i++)
        if (span_holds(code, wishes[i].address) && !wishes[i].refusal)
            wishes[i].refusal = "there is no room for a jump";
}

static int compare_drafts(const void *left, const void *right)
{
    const struct draft *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

void arch_plan_windows(const struct body *body, const struct window_request *request, windows *out)
{
    AUTO_FREE bool *is_taken = xcalloc(body->lines.len, sizeof *is_taken);
    struct planner planner = {body, request, .is_taken = is_taken};
    for (size_t i = 0; i < request->wish_count; i++)
        request->wishes[i].refusal = draft_for(&planner, &request->wishes[i]);
    for (size_t i = 0; i < planner.drafts.len; i++) {
        if (planner.drafts.items[i].used != HOP_SIZE)
            continue;
        file_addr island = find_island(&planner, planner.drafts.items[i].first);
        planner.drafts.items[i].island = island;
    }

    vec_sort(&planner.drafts, compare_drafts);
    vec_foreach(draft, &planner.drafts) {
        struct span code = {address_of(&planner, draft->first), address_of(&planner, draft->end)};
        if (draft->used == HOP_SIZE && !draft->island)
            refuse_within(&planner, code);
        else
            vec_push(out, (struct window){code, draft->island});
    }
    vec_free(&planner.drafts);
}

size_t arch_window_overlays(struct window window, remote_addr stub, struct overlay out[2])
{
    remote_addr start = window.code.start;
    out[0] = (struct overlay){window.island ? window.island : start, JUMP_SIZE, {0xe9}};
    int32_t distance = (int32_t)(stub - out[0].address - JUMP_SIZE);
    memcpy(out[0].bytes + 1, &distance, sizeof distance);
    out[1] = (struct overlay){start, HOP_SIZE, {0xeb, (uint8_t)(window.island - start - HOP_SIZE)}};
    return window.island ? 2 : 1;
}
