#include "spec/plan/matrix_file.h"

#include "spec/plan/load_source.h"
#include "spec/plan/values.h"
#include "spec/text/table.h"

#include <string.h>

/* JSON Lines, rewritten as one list with every row on its own line still. NULL if the text is not that. */
static char *as_one_list(struct loader *loader, const struct source *source) {
    const char *start = source->text + strspn(source->text, " \t\n");
    g_autoptr(json_t) first = json_parse(start, strcspn(start, "\n"), NULL);
    if (!g_str_has_suffix(source->path, ".jsonl") && !g_str_has_suffix(source->path, ".ndjson") &&
        !json_is_object(first))
        return NULL;
    g_autoptr(json_t) whole = *start == '[' ? json_parse(start, strlen(start), NULL) : NULL;
    if (whole && (!first || json_is_object(json_array_get(whole, 0))))
        return NULL; /* a plain list of rows, whatever the file is called */
    GString *list = g_string_new("[");
    bool any = false;
    for (const char *line = source->text; *line; line += strcspn(line, "\n") + (strchr(line, '\n') != NULL)) {
        size_t size = strcspn(line, "\n");
        g_autoptr(json_t) row = json_parse(line, size, NULL);
        if (!row && size && strchr("{[", line[size - 1])) {
            diagnose(loader->diagnostics, place_at(source, (size_t)(line - source->text)),
                     "this row is spread over several lines" HINT
                     "write one whole row on each line, as `jq -c .` does");
            break;
        }
        if (!row && strspn(line, " \t") < size && !diagnostics_full(loader->diagnostics))
            diagnose(loader->diagnostics, place_at(source, (size_t)(line - source->text)),
                     "this line is not JSON" HINT "write one whole row on each line");
        g_string_append_c(
            g_string_append_len(g_string_append(list, row && any ? "," : ""), line, row ? (gssize)size : 0),
            '\n');
        any |= row != NULL;
    }
    return g_string_free(g_string_append_c(list, ']'), false);
}

static json_t *read_list(struct loader *loader, const struct source *source) {
    struct source *rows = arena_copy(loader->arena, source, sizeof *source);
    guint errors = diagnostics_count(loader->diagnostics);
    rows->text = arena_adopt(loader->arena, as_one_list(loader, source), g_free) ?: source->text;
    if (diagnostics_count(loader->diagnostics) > errors)
        return NULL;
    const struct tree *list = tree_parse(loader->arena, rows, loader->diagnostics);
    if (list && list->kind != TREE_LIST && !tree_is_null(list))
        complain(loader, list,
                 "a matrix's file must hold a list of rows" HINT
                 "write a JSON or YAML list, or JSON Lines; a table's name must end in .csv or .tsv");
    return list && list->kind == TREE_LIST ? tree_to_json(list, true)
           : list && tree_is_null(list)    ? json_array()
                                           : NULL;
}

/* Spreadsheets head the column ID or Id. By position, a row would get another's label when one is added. */
static void add_id(json_t *row) {
    json_t *id = json_object_get(row, "ID") ?: json_object_get(row, "Id");
    if (id && !json_object_get(row, "id"))
        json_object_set(row, "id", id);
}

static json_t *read_table(struct loader *loader, const struct source *source, bool is_tsv) {
    g_autoptr(GError) error = NULL;
    size_t offset;
    json_t *rows = table_parse(source->text, is_tsv, CELL_LIMIT, &offset, &error);
    if (!rows)
        diagnose(loader->diagnostics, place_at(source, offset), "%s", error->message);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_id(json_array_get(rows, i));
    return rows;
}

json_t *values_of_file(struct loader *loader, const struct tree *name) {
    const char *text = text_of(loader, name);
    const struct source *source =
        text ? load_source(loader, name->at, loader->scope.unit->dir, text, NULL) : NULL;
    if (!source)
        return NULL;
    const char *extension = strrchr(source->path, '.') ?: "";
    bool is_tsv = g_ascii_strcasecmp(extension, ".tsv") == 0;
    if (is_tsv || g_ascii_strcasecmp(extension, ".csv") == 0)
        return read_table(loader, source, is_tsv);
    return read_list(loader, source);
}
