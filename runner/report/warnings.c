#include "runner/report/warnings.h"

#include "attribution/lint.h"

#include <stdio.h>

/* A file's name need not be UTF-8. */
static void put_masked(GString *out, const char *key, const char *text, const struct mask *mask) {
    g_autofree char *valid = g_utf8_make_valid(text, -1), *masked = mask_text(mask, valid);
    json_put_text(out, key, masked ?: valid);
}

static void put_warning(GString *out, const struct warning *warning, const struct mask *mask) {
    json_put_raw(out, NULL, "{");
    put_masked(out, "file", warning->node->at.source->name, mask);
    json_put_count(out, "line", warning->node->at.line);
    json_put_count(out, "column", warning->node->at.column);
    put_masked(out, "node", warning->node->id, mask);
    json_put_text(out, "rule", warning->rule);
    json_put_text(out, "mode", warning->mode->code);
    put_masked(out, "message", warning->message, mask);
    json_put_text(out, "hint", warning->hint);
    g_string_append_c(out, '}');
}

void warnings_print_json(const struct plan *plan, const GArray *warnings, const struct mask *mask) {
    g_autoptr(GString) out = g_string_new("{");
    json_put_count(out, "nodes", plan->n_nodes);
    json_put_raw(out, "warnings", "[");
    for (guint i = 0; i < warnings->len; i++)
        put_warning(out, &g_array_index(warnings, struct warning, i), mask);
    printf("%s]}\n", out->str);
}
