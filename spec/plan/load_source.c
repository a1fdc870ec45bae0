#include "spec/plan/load_source.h"

#include <string.h>

const struct source *load_source(struct loader *loader, struct place at, const char *folder, const char *name,
                                 const char *text) {
    g_autofree char *path = path_resolve_folder(name, folder);
    GPtrArray *sources = loader->plan->sources;
    for (guint i = 0; i < sources->len; i++)
        if (strcmp(((const struct source *)sources->pdata[i])->path, path) == 0)
            return sources->pdata[i];
    if (!may_reach(loader, at, path))
        return NULL;
    g_autofree char *here = path_resolve(".", NULL);
    const struct plan_elsewhere *elsewhere = &loader->plan->elsewhere;
    text = json_string_value(json_array_get(elsewhere->texts, sources->len)) ?: text;
    g_autofree char *located =
        elsewhere->locate && !text ? elsewhere->locate(elsewhere->data, path, sources->len) : NULL;
    const char *shown = path_within(here, located ?: path) ?: located ?: path;
    g_autoptr(GError) error = NULL;
    GBytes *bytes =
        arena_adopt(loader->arena, text ? g_bytes_new(text, strlen(text)) : text_read_file(shown, &error),
                    (GDestroyNotify)g_bytes_unref);
    if (error) {
        diagnose(loader->diagnostics, at, "%s" HINT "%s", error->message,
                 folder ? "paths are relative to the plan's folder, or to `dir`"
                        : "check the path, or see fleetrun --help");
        return NULL;
    }
    bool whole;
    struct source *source = ARENA_NEW(loader->arena, struct source, 1);
    *source = (struct source){arena_take(loader->arena, g_utf8_make_valid(shown, -1)),
                              arena_string(loader->arena, path),
                              arena_adopt(loader->arena, text_decode(bytes, &whole), g_free),
                              text && g_str_has_suffix(path, ")"), bytes};
    if (!whole) {
        diagnose(loader->diagnostics, place_at(source, strlen(source->text)),
                 "the next byte is not UTF-8 text" HINT "save the file as UTF-8");
        return NULL;
    }
    g_ptr_array_add(sources, source);
    return source;
}
