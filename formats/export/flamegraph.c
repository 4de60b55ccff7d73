/*
 * A flame graph as one SVG file. Each frame is an inner <svg>, which clips its own label, and is
 * placed in percent, so the picture fits any window and is whole without its script too.
 */
#include "base/say.h"
#include "calltree/tree.h"
#include "formats/export/export.h"
#include "formats/text/number.h"
#include "formats/text/show.h"

enum {
    ROW_HEIGHT = 18,
    HEAD_HEIGHT = 62,
    LEAST_SHARE = 20000, /* a frame narrower than one in this many is left out */
};

static const char style[] = "<style>\n"
                            "text { font: 12px sans-serif; fill: #111; pointer-events: none }\n"
                            "#heading { font-size: 15px; font-weight: bold }\n"
                            ".frame { cursor: pointer }\n"
                            ".frame rect { stroke: #fff; stroke-width: 1 }\n"
                            ".frame:hover rect { stroke: #000 }\n"
                            ".above { opacity: .55 }\n"
                            ".gone { display: none }\n"
                            ".found rect { fill: #8fb4ff }\n"
                            "input { width: 100%; box-sizing: border-box; font: 12px sans-serif }\n"
                            "</style>\n";

static const char script[] =
    "<script><![CDATA[\n"
    "'use strict';\n"
    "const byId = id => document.getElementById(id);\n"
    "const frames = Array.from(document.querySelectorAll('.frame'), node => ({\n"
    "  node, start: +node.dataset.start, time: +node.dataset.time, depth: +node.dataset.depth,\n"
    "  name: node.querySelector('text').textContent,\n"
    "  about: node.querySelector('title').textContent}));\n"
    "const hint = byId('status').textContent;\n"
    "function zoom(to) {\n"
    "  for (const f of frames) {\n"
    "    const overlaps = f.start < to.start + to.time && to.start < f.start + f.time;\n"
    "    const above = f.depth < to.depth;\n"
    "    f.node.classList.toggle('gone', !overlaps);\n"
    "    f.node.classList.toggle('above', above);\n"
    "    if (!overlaps) continue;\n"
    "    f.node.setAttribute('x', (above ? 0 : 100 * (f.start - to.start) / to.time) + '%');\n"
    "    f.node.setAttribute('width', (above ? 100 : 100 * f.time / to.time) + '%');\n"
    "  }\n"
    "}\n"
    "function search(text) {\n"
    "  let regex = null, found = 0, end = 0;\n"
    "  try { regex = new RegExp(text); } catch (error) { /* it is plain text, then */ }\n"
    "  for (const f of frames) {\n"
    "    const fits = text !== '' && f.depth > 0 &&\n"
    "      (f.name.includes(text) || regex !== null && regex.test(f.name));\n"
    "    f.node.classList.toggle('found', fits);\n"
    "    if (fits && f.start >= end) { found += f.time; end = f.start + f.time; }\n"
    "  }\n"
    "  byId('matched').textContent =\n"
    "    text === '' ? '' : 'matched ' + (100 * found / (frames[0].time || 1)).toFixed(1) + '%';\n"
    "}\n"
    "for (const f of frames) {\n"
    "  f.node.addEventListener('click', () => f.time && zoom(f));\n"
    "  f.node.addEventListener('mouseenter', () => byId('status').textContent = f.about);\n"
    "  f.node.addEventListener('mouseleave', () => byId('status').textContent = hint);\n"
    "}\n"
    "byId('search').addEventListener('input', event => search(event.target.value));\n"
    "document.addEventListener('keydown', event => {\n"
    "  if (event.key === 'Escape') {\n"
    "    search(byId('search').value = '');\n"
    "    if (frames[0].time) zoom(frames[0]);\n"
    "  } else if (event.key === '/' && event.target !== byId('search')) {\n"
    "    event.preventDefault();\n"
    "    byId('search').focus();\n"
    "  }\n"
    "});\n"
    "]]></script>\n";

struct flames {
    struct tree tree; /* first, for tree_take */
    const struct export_job *job;
    struct buffer name;
};

static struct error *begin(const struct export_job *job, void **state)
{
    struct flames *flames = *state = NEW(struct flames);
    flames->job = job;
    return NULL;
}

/** The text must be safe for a terminal already. */
static void put_xml(struct buffer *out, struct bytes text)
{
    for (size_t at = 0; at < text.len; at++) {
        uint8_t byte = text.data[at];
        if (byte == '<' || byte == '>' || byte == '&')
            buffer_add_text(out, byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&amp;");
        else
            buffer_add_byte(out, byte);
    }
}

static bool is_drawn(const struct flames *flames, const struct node *node)
{
    return node->tally.total && node->tally.total >= flames->tree.root.tally.total / LEAST_SHARE;
}

static uint32_t deepest(const struct flames *flames, const struct node *node)
{
    uint32_t most = node->depth;
    for (const struct node *child = node->child; child; child = child->sibling) {
        uint32_t below = is_drawn(flames, child) ? deepest(flames, child) : 0;
        most = below > most ? below : most;
    }
    return most;
}

static void put_percent(struct buffer *out, uint64_t part, uint64_t whole, unsigned decimals)
{
    unsigned __int128 scaled = (unsigned __int128)part * 100 * number_power(decimals);
    number_put_fixed(out, whole ? (uint64_t)((scaled + whole / 2) / whole) : 0, decimals);
    buffer_add_byte(out, '%');
}

static void put_about(struct buffer *out, const struct node *node, uint64_t whole)
{
    const struct tally *tally = &node->tally;
    buffer_add_text(out, ": ");
    show_duration(out, tally->total, 0);
    buffer_add_text(out, " (");
    put_percent(out, tally->total, whole, 2);
    buffer_add_byte(out, ')');
    if (!node->routine)
        return;
    buffer_add_text(out, ", self ");
    show_duration(out, tally->self, 0);
    buffer_printf(out, ", %lu call%s", tally->calls, tally->calls == 1 ? "" : "s");
    tally_show_partial(out, tally, " (", ")");
}

/* The root is at the top, so that the first screen shows it however deep the calls go. */
static void put_frame(struct flames *flames, const struct node *node, uint64_t start, uint64_t time)
{
    struct buffer *out = &flames->job->output->text, *name = &flames->name;
    uint64_t whole = flames->tree.root.tally.total;
    name->len = 0;
    if (node->routine)
        routine_show(name, node->routine);
    else
        buffer_add_text(name, "all");
    buffer_printf(out,
                  "<svg class=\"frame\" data-start=\"%lu\" data-time=\"%lu\" data-depth=\"%u\" "
                  "y=\"%u\" height=\"%d\" x=\"",
                  start, time, node->depth, HEAD_HEIGHT + node->depth * ROW_HEIGHT, ROW_HEIGHT);
    put_percent(out, start, whole, 4);
    buffer_add_text(out, "\" width=\"");
    put_percent(out, whole ? time : 1, whole ?: 1, 4);
    buffer_add_text(out, "\"><title>");
    put_xml(out, buffer_bytes(name));
    put_about(out, node, whole);
    uint64_t hash = map_hash(name->items, name->len) * 0x9e3779b97f4a7c15U >> 32;
    buffer_printf(out,
                  "</title><rect width=\"100%%\" height=\"100%%\" fill=\"rgb(%lu,%lu,%lu)\"/>"
                  "<text x=\"4\" y=\"13\">",
                  235 + hash % 21, 130 + (hash >> 8) % 100, 60 + (hash >> 16) % 50);
    put_xml(out, buffer_bytes(name));
    buffer_add_text(out, "</text></svg>\n");
    output_drain(flames->job->output);

    /* Callees can outlast their caller where a switch of stacks went unseen. */
    for (const struct node *child = node->child; child && time; child = child->sibling) {
        uint64_t share = child->tally.total < time ? child->tally.total : time;
        if (is_drawn(flames, child))
            put_frame(flames, child, start, share);
        start += share;
        time -= share;
    }
}

static void put_head(struct flames *flames)
{
    struct buffer *out = &flames->job->output->text;
    const struct source *source = flames->job->sources[0];
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n%s"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<svg width=\"68%%\" height=\"30\"><text id=\"heading\" x=\"8\" y=\"22\">",
                  HEAD_HEIGHT + (deepest(flames, &flames->tree.root) + 2) * ROW_HEIGHT, style);
    show_name(&flames->name, source->summary.command ?: source->path);
    put_xml(out, buffer_bytes(&flames->name));
    buffer_add_text(
        out, "</text></svg>\n"
             "<text id=\"status\" x=\"8\" y=\"50\">Click a frame to zoom, / to search, Escape to "
             "reset.</text>\n"
             "<text id=\"matched\" x=\"78%\" y=\"22\" dx=\"-8\" text-anchor=\"end\"/>\n"
             "<foreignObject x=\"78%\" y=\"6\" width=\"21%\" height=\"28\">"
             "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
             "aria-label=\"Search\" placeholder=\"Search (text or regex)\"/></foreignObject>\n");
}

static struct error *end(void *state)
{
    struct flames *flames = state;
    struct buffer *out = &flames->job->output->text;
    tree_finish(&flames->tree, node_by_name);
    put_head(flames);
    put_frame(flames, &flames->tree.root, 0, flames->tree.root.tally.total);
    buffer_add_text(out, script);
    buffer_add_text(out, "</svg>\n");
    AUTO_FREE char *warning = tree_warning(&flames->tree);
    if (warning)
        say("%s", warning);
    tree_free(&flames->tree);
    buffer_free(&flames->name);
    free(flames);
    return NULL;
}

const struct exporter flamegraph_exporter = {"flamegraph", 0, false, begin, tree_take, end};
