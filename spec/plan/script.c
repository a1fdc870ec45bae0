#include "spec/plan/script.h"

#include "spec/plan/template.h"
#include "spec/text/failure.h"
#include "spec/text/shell.h"

static bool append_variable(GString *out, const struct shell_placeholder *at, GArray *values,
                            GError **error) {
    if (at->size < 0)
        return fail(error, "${{ is never closed" HINT "end it with }}");
    if (at->quoting == SHELL_IN_LITERAL_DOCUMENT)
        return fail(error, "a value cannot go into a here-document whose delimiter is quoted" HINT
                           "take the quotes off the delimiter, or pass the value in `env`");
    if (at->quoting == SHELL_IN_COMMENT)
        return true;
    const char *before = at->quoting == SHELL_BARE && !at->arithmetic ? "\"" : "", *after = before;
    if (at->quoting == SHELL_IN_SINGLE_QUOTES || at->quoting == SHELL_IN_DOLLAR_QUOTES) {
        before = "'\"";
        after = at->quoting == SHELL_IN_SINGLE_QUOTES ? "\"'" : "\"$'";
    }
    struct script_value value = {at->start, (size_t)at->size, at->arithmetic};
    g_array_append_val(values, value);
    g_string_append_printf(out, "%s${" SCRIPT_VARIABLE "%u}%s", before, values->len, after);
    return true;
}

char *script_rewrite(const char *script, GArray *values, GError **error) {
    g_auto(ShellScript) scanned = shell_scan(script, template_placeholder_size);
    if (scanned.too_deep && scanned.placeholders->len) {
        fail(error, "a script with values may nest substitutions only %d deep", SHELL_MAX_DEPTH);
        return NULL;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint i = 0; i < scanned.placeholders->len; i++) {
        const struct shell_placeholder *at =
            &g_array_index(scanned.placeholders, struct shell_placeholder, i);
        if (!append_variable(g_string_append_len(out, script, at->start - script), at, values, error))
            return NULL;
        script = at->start + at->size;
    }
    return g_strconcat(out->str, script, NULL);
}
