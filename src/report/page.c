/* Reports as one self-contained page, with no script. */
#include "report/figures.h"
#include "report/picture.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SHOWN_NODES = 24, SHOWN_TRANSFERS = 12, LISTED_TRANSFERS = 2000 };

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--paper:#fff;--soft:#57606a;--line:#d8dee4}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--paper:#0d1117;--soft:#9ba7b4;--line:#"
    "30363d}}"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:66rem;margin:1.5rem auto;padding:0 1rem;overflow-wrap:anywhere}"
    "h1{font-size:1.4rem;margin:0}h2{font-size:1.05rem;margin:0 0 .4rem}"
    "p{margin:.2rem 0}.lead{font-size:1.1rem}.lead::first-letter{text-transform:uppercase}"
    "main{display:flex;flex-wrap:wrap;gap:1.5rem 2.5rem;margin-top:1.5rem;align-items:flex-start}"
    "figure{margin:0;flex:0 1 22rem}main>div{flex:1 1 "
    "26rem;min-width:0}section{margin-bottom:1.5rem}"
    "figcaption,th,small,summary{color:var(--soft);font-size:.85rem;font-weight:400}"
    "svg{display:block;width:100%;margin-bottom:.5rem}svg "
    "text{fill:var(--soft);font-size:12px}.stays{opacity:.16}"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}"
    "td,th{padding:.2rem .5rem;text-align:right;white-space:nowrap;border-bottom:1px solid "
    "var(--line)}"
    ".name{text-align:left;white-space:normal}summary{cursor:pointer;margin-top:.5rem}"
    "i{display:inline-block;width:.7em;height:.7em;margin-right:.4em;border-radius:2px}"
    ".bar{width:24%}.bar div{position:relative;height:.8em}.bar b,.bar "
    "u{position:absolute;left:0;height:100%}"
    ".bar u{width:2px;top:-25%;height:150%;background:var(--ink)}";

typedef struct page {
    gyre__text *out;
    const gyre__balance *before, *after; /* The same for a balance. */
} page;

static void open_page(const page *p, const char *kind)
{
    gyre__text *out = p->out;
    gyre__text_printf(
        out,
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
        "<meta name=\"viewport\" content=\"width=device-width\">\n<style>%s</style>\n<title>%s of ",
        style, kind);
    gyre__text_html(out, gyre_map_name(p->after->map));
    gyre__text_printf(out, "</title>\n<h1>%s of ", kind);
    gyre__text_html(out, gyre_map_name(p->after->map));
    gyre__text_put(out, "</h1>\n<p><small>");
    if (p->before != p->after) {
        gyre__describe_map(out, p->before->map);
        gyre__text_put(out, " → ");
    }
    gyre__describe_map(out, p->after->map);
    gyre__text_put(out, "</small></p>\n<p class=\"lead\">");
}

static void put_name(const page *p, const char *name)
{
    gyre__text_put(p->out, "<td class=\"name\"><i style=\"background:");
    gyre__node_colour(p->out, p->before->map, p->after->map, name);
    gyre__text_put(p->out, "\"></i>");
    gyre__text_html(p->out, name);
}

/* `mark` is negative for none. */
static void put_bar(const page *p, const char *name, double length, double mark)
{
    gyre__text_printf(p->out,
                      "<td class=\"bar\"><div><b style=\"width:%.1f%%;background:", 100 * length);
    gyre__node_colour(p->out, p->before->map, p->after->map, name);
    gyre__text_put(p->out, "\"></b>");
    if (mark >= 0) {
        gyre__text_printf(p->out, "<u style=\"left:%.1f%%\"></u>", 100 * mark);
    }
    gyre__text_put(p->out, "</div>\n");
}

static void put_nodes(const page *p, const uint32_t *nodes, uint32_t count)
{
    const gyre_map *map = p->after->map;
    const int decimals = gyre__share_decimals(map);
    double largest = 0;
    for (uint32_t i = 0; i < count; i++) {
        largest = fmax(largest,
                       fmax(p->after->shares[nodes[i]], gyre_map_node_fair_share(map, nodes[i])));
    }
    gyre__text_printf(p->out,
                      "<table class=\"nodes\"><tr><th "
                      "class=\"name\">node<th>weight%s<th>share<th>of fair<th>▏fair share\n",
                      p->before != p->after ? "<th>before" : "");
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t node = nodes[i];
        const char *name = gyre_map_node_name(map, node);
        const uint32_t old = gyre_map_find_node(p->before->map, name);
        gyre__text_put(p->out, "<tr>");
        put_name(p, name);
        gyre__text_printf(p->out, "<td>%u", gyre_map_node_weight(map, node));
        if (p->before != p->after) {
            gyre__text_printf(p->out, old == GYRE_NO_NODE ? "<td>new" : "<td>%.*f%%", decimals,
                              old == GYRE_NO_NODE ? 0 : 100 * p->before->shares[old]);
        }
        gyre__text_printf(p->out, "<td>%.*f%%", decimals, 100 * p->after->shares[node]);
        gyre__text_printf(p->out, gyre_map_node_down(map, node) ? "<td>down" : "<td>%.3f×",
                          gyre__load_ratio(p->after, node));
        put_bar(p, name, p->after->shares[node] / largest,
                gyre_map_node_fair_share(map, node) / largest);
    }
    gyre__text_put(p->out, "</table>\n");
}

static int busiest_first(const void *a, const void *b, void *context)
{
    const gyre__balance *balance = ((const page *)context)->after;
    const double left = gyre__load_ratio(balance, *(const uint32_t *)a);
    const double right = gyre__load_ratio(balance, *(const uint32_t *)b);
    return (left < right) - (left > right);
}

/* Too many nodes for a row each: one curve of share over fair share, busiest on the left. */
static void put_curve(const page *p, const uint32_t *sorted, uint32_t count)
{
    enum { LEFT = 48, WIDTH = 540, BOTTOM = 160, HEIGHT = 150 };
    const double peak = fmax(1.2, p->after->peak_to_mean);
    gyre__text_printf(
        p->out,
        "<svg viewBox=\"0 0 600 182\" role=\"img\" aria-label=\"Each node against its fair share\">"
        "<path fill=\"hsl(210,62%%,52%%)\" d=\"M%d %d",
        LEFT, BOTTOM);
    for (uint32_t x = 0; x < WIDTH; x++) {
        const double ratio =
            gyre__load_ratio(p->after, sorted[(uint64_t)x * (count - 1) / (WIDTH - 1)]);
        gyre__text_printf(p->out, "V%.1fh1", BOTTOM - HEIGHT * ratio / peak);
    }
    const double fair = BOTTOM - HEIGHT / peak;
    gyre__text_printf(
        p->out,
        "V%dz\"/><path stroke=\"currentColor\" stroke-dasharray=\"4 3\" d=\"M%d %.1fh%d\"/>"
        "<text y=\"%.1f\">fair</text><text y=\"%d\">0</text><text y=\"14\">%.2f×</text>"
        "<text x=\"%d\" y=\"177\">all %u nodes, busiest first</text></svg>\n",
        BOTTOM, LEFT, fair, WIDTH, fair + 4, BOTTOM, peak, LEFT, count);
}

static void put_shares(page *p)
{
    const uint32_t count = gyre_map_node_count(p->after->map);
    uint32_t *nodes = calloc(count, sizeof *nodes);
    if (nodes == NULL) {
        p->out->failed = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        nodes[i] = i;
    }
    gyre__text_printf(p->out, "<section><h2>Shares%s%s</h2>\n",
                      p->before != p->after ? " afterwards" : "",
                      p->after->samples > 0 ? ", sampled" : "");
    if (count <= SHOWN_NODES) {
        put_nodes(p, nodes, count);
    } else {
        qsort_r(nodes, count, sizeof *nodes, busiest_first, p);
        put_curve(p, nodes, count);
        const uint32_t ends[] = {nodes[0],         nodes[1],         nodes[2],
                                 nodes[count - 3], nodes[count - 2], nodes[count - 1]};
        gyre__text_put(p->out, "<small>The three busiest and the three idlest</small>");
        put_nodes(p, ends, GYRE__COUNT(ends));
        gyre__text_printf(p->out, "<details><summary>All %u nodes</summary>", count);
        put_nodes(p, nodes, count);
        gyre__text_put(p->out, "</details>");
    }
    gyre__text_put(p->out, "</section></div></main></html>\n");
    free(nodes);
}

static void open_main(const page *p)
{
    gyre__text_put(p->out, ".</p>\n<main>");
    gyre__picture(p->out, p->before->map, p->after->map);
    gyre__text_put(p->out, "<div>");
}

void gyre__balance_page(gyre__text *out, const gyre__balance *balance)
{
    page p = {out, balance, balance};
    open_page(&p, "Balance");
    gyre__balance_sentence(out, balance);
    open_main(&p);
    put_shares(&p);
}

static void put_transfers(const page *p, const gyre_transfer *transfers, size_t first, size_t end)
{
    gyre__text_put(p->out, "<table class=\"transfers\"><tr><th class=\"name\">from<th "
                           "class=\"name\">to<th>of all keys<th>\n");
    const int decimals = (int)fmin(6, fmax(1, -floor(log10(transfers[0].share))));
    for (size_t i = first; i < end; i++) {
        const char *from = gyre_map_node_name(p->before->map, transfers[i].from);
        gyre__text_put(p->out, "<tr>");
        put_name(p, from);
        put_name(p, gyre_map_node_name(p->after->map, transfers[i].to));
        gyre__text_printf(p->out, "<td>%.*f%%", decimals, 100 * transfers[i].share);
        put_bar(p, from, transfers[i].share / transfers[0].share, -1);
    }
    gyre__text_put(p->out, "</table>\n");
}

void gyre__plan_page(gyre__text *out, const gyre__plan *plan)
{
    page p = {out, &plan->before, &plan->after};
    open_page(&p, "Plan");
    gyre__plan_sentence(out, plan);
    if (plan->has_list) {
        gyre__text_printf(out, ". %" PRIu64 " of the %" PRIu64 " listed keys move",
                          plan->moved_keys, plan->total_keys);
    }
    open_main(&p);
    size_t count = 0;
    const gyre_transfer *transfers = gyre_diff_transfers(plan->diff, &count);
    if (count > 0) {
        gyre__text_put(out, "<section><h2>Who sends how much to whom</h2>\n");
        put_transfers(&p, transfers, 0, count < SHOWN_TRANSFERS ? count : SHOWN_TRANSFERS);
        if (count > SHOWN_TRANSFERS) {
            const size_t end = count < LISTED_TRANSFERS ? count : LISTED_TRANSFERS;
            gyre__text_printf(out, "<details><summary>The next %zu of %zu transfers</summary>",
                              end - SHOWN_TRANSFERS, count);
            put_transfers(&p, transfers, SHOWN_TRANSFERS, end);
            gyre__text_put(out, "</details>");
        }
        gyre__text_put(out, "</section>");
    }
    put_shares(&p);
}
