/* `fleetrun attribute`: where and how runs went wrong, ours or another tool's. */
#include "attribution/import/import.h"
#include "runner/cli/cli.h"
#include "runner/report/findings.h"
#include "spec/text/text.h"

#include <stdio.h>

static bool attribute_file(const char *path, GError **error) {
    g_autoptr(GBytes) bytes = text_read_file(path, error);
    g_autoptr(json_t) document =
        bytes ? json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) : NULL;
    if (!document)
        return false;
    const struct importer *importer = importer_for(document);
    if (!importer)
        return fail(error, "%s is no trace of a known format", path);
    g_autoptr(Arena) arena = arena_new();
    const struct trace *trace = import_trace(importer, document, arena, error);
    if (!trace)
        return false;
    g_autoptr(Attribution) attribution = attribute_trace(trace);
    g_autoptr(GString) out = g_string_new("{");
    json_put_text(out, "file", path);
    findings_put(out, attribution);
    printf("%s}\n", out->str);
    return true;
}

int command_attribute(int argc, char **argv) {
    gboolean json = false;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print a line of JSON for each trace", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"FILE…", "Says where and how runs went wrong.", 1, G_MAXINT};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    bool ok = true;
    for (int i = 1; i < argc; i++) {
        g_autoptr(GError) error = NULL;
        ok &= cli_tell(attribute_file(argv[i], &error), &error);
    }
    return ok ? EXIT_PASSED : EXIT_USAGE;
}
