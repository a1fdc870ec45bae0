/* Joins the files of runner/page/ and a run's data into one document. */
#include "runner/report/html.h"

#include "runner/report/report.h"
#include "spec/text/embed.h"

#include <string.h>

EMBED(page_body, "runner/page/body.html");
EMBED(page_style, "runner/page/style.css");
EMBED(page_dom, "runner/page/dom.js");
EMBED(page_summary, "runner/page/summary.js");
EMBED(page_statistics, "runner/page/statistics.js");
EMBED(page_timeline, "runner/page/timeline.js");
EMBED(page_graph, "runner/page/graph.js");
EMBED(page_detail, "runner/page/detail.js");
EMBED(page_live, "runner/page/live.js");
EMBED(page_main, "runner/page/main.js");

/* The nodes that failed divide one share among them, and the rest another. */
enum { SHARE = 8 << 20, LEAST_ROOM = 1 << 10 };

/* How a policy names an inline script or style. */
static char *policy_hash(const char *text) {
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sum, (const guchar *)text, -1);
    g_checksum_get_digest(sum, digest, &size);
    return g_base64_encode(digest, size);
}

static void append_page(GString *out, bool is_live) {
    g_autofree char *script = g_strconcat(page_dom, page_summary, page_statistics, page_timeline, page_graph,
                                          page_detail, page_live, page_main, NULL);
    g_autofree char *script_hash = policy_hash(script), *style_hash = policy_hash(page_style);
    g_string_append_printf(out,
                           "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                           "script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; connect-src '%s'; "
                           "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
                           "<style>%s</style>\n<script type=\"module\">%s</script>\n%s",
                           script_hash, style_hash, is_live ? "self" : "none", page_style, script, page_body);
}

void html_append_shell(GString *out) {
    append_page(out, true);
}

/* With no `<` in it, JSON cannot end the element that holds it. Empties `json`. */
static void write_embedded(GString *json, FILE *out) {
    for (const char *rest = json->str; *rest;) {
        size_t plain = strcspn(rest, "<");
        (void)fwrite(rest, 1, plain, out);
        (void)fputs(rest[plain] ? "\\u003c" : "", out);
        rest += plain + (rest[plain] != 0);
    }
    g_string_truncate(json, 0);
}

static bool has_failed(const struct node_state *node) {
    return node->status == STATUS_FAILED;
}

/* A line for each node, so that the page parses only the one that it shows. */
static void write_details(const struct run_state *state, const struct run_folder *folder, FILE *out) {
    g_autoptr(GString) text = g_string_new(NULL);
    size_t sharers[2] = {0};
    for (guint i = 0; i < state->nodes->len; i++)
        sharers[has_failed(state->nodes->pdata[i])]++;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        size_t room = SHARE / MAX(sharers[has_failed(node)], 1);
        html_append_node(text, state, folder, node, CLAMP(room, LEAST_ROOM, HTML_MOST_ROOM));
        write_embedded(g_string_append_c(text, '\n'), out);
    }
}

bool html_save(const struct run_state *state, const struct run_folder *folder, const char *path,
               GError **error) {
    FILE *out = report_open(path, error);
    if (!out)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    append_page(text, false);
    report_flush(g_string_append(text, "<script type=\"application/json\" id=\"run-data\">"), out);
    html_append_run(text, state);
    write_embedded(text, out);
    (void)fputs("</script>\n<script type=\"application/jsonl\" id=\"node-data\">", out);
    write_details(state, folder, out);
    (void)fputs("</script>\n", out);
    return report_close(out, path, error);
}
