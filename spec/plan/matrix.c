/* Reads a matrix: its axes, wherever their values come from, and the cells that `exclude` leaves. */
#include "spec/plan/loader.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define EXCLUDE "exclude"

enum { LONGEST_LABEL = 120 };

static void add_path(void *found, const char *path, G_GNUC_UNUSED const struct stat *status) {
    g_hash_table_add(found, g_utf8_make_valid(path, -1));
}

static json_t *match_globs(struct loader *loader, const struct tree *globs) {
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int root = open(loader->scope.unit->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (unsigned i = 0; i < list_size(globs); i++) {
        g_autoptr(GPtrArray) patterns = patterns_of(loader, list_item(globs, i));
        for (guint j = 0; patterns && j < patterns->len; j++) {
            /* As in a shell, a closing slash asks for folders, and `*` passes over hidden names. */
            const char *pattern = patterns->pdata[j];
            g_autoptr(GHashTable) matches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            glob_walk(
                &(struct glob_walk){.root = root, .follows_links = true, .visit = add_path, .data = matches},
                pattern);
            g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(matches, NULL);
            bool shows_hidden = *pattern == '.' || strstr(pattern, "/.");
            struct stat status;
            for (char **path = paths; *path; path++)
                if ((shows_hidden || (**path != '.' && !strstr(*path, "/."))) &&
                    (!g_str_has_suffix(pattern, "/") ||
                     (fstatat(root, *path, &status, 0) == 0 && S_ISDIR(status.st_mode))))
                    g_hash_table_add(found, g_strdup(*path));
        }
    }
    if (root >= 0)
        close(root);
    if (!g_hash_table_size(found) && list_size(globs)) {
        complain(loader, globs,
                 "no file matches %s" HINT "a glob starts from the plan's `dir`, before any node runs",
                 list_item(globs, 0)->text ?: "this");
        return NULL;
    }
    json_t *values = json_array();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(found), (GCompareFunc)strcmp);
    for (const GList *path = sorted; path; path = path->next)
        json_array_append_new(values, json_string(path->data));
    return values;
}

static json_t *values_of_glob(struct loader *loader, const struct tree *globs) {
    g_autoptr(GString) key = g_string_new(loader->scope.unit->prefix);
    for (unsigned i = 0; i < list_size(globs); i++)
        g_string_append(g_string_append(key, i ? " " : ""), list_item(globs, i)->text ?: "");
    json_t *recorded = json_object_get(loader->plan->elsewhere.globbed, key->str);
    json_t *values = json_is_array(recorded) ? json_incref(recorded) : match_globs(loader, globs);
    json_object_set(loader->plan->globbed, key->str, values);
    return values;
}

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

static json_t *values_of_file(struct loader *loader, const struct tree *name) {
    const char *text = text_of(loader, name);
    const struct source *source =
        text ? load_source(loader, name->at, loader->scope.unit->dir, text, NULL) : NULL;
    if (!source)
        return NULL;
    struct source *rows = arena_copy(loader->arena, source, sizeof *source);
    guint errors = diagnostics_count(loader->diagnostics);
    rows->text = arena_adopt(loader->arena, as_one_list(loader, source), g_free) ?: source->text;
    if (diagnostics_count(loader->diagnostics) > errors)
        return NULL;
    const struct tree *list = tree_parse(loader->arena, rows, loader->diagnostics);
    if (list && list->kind != TREE_LIST && !tree_is_null(list))
        complain(loader, list,
                 "a matrix's file must hold a list of rows" HINT "write a JSON or YAML list, or JSON Lines");
    return list && list->kind == TREE_LIST ? tree_to_json(list, true)
           : list && tree_is_null(list)    ? json_array()
                                           : NULL;
}

/* NULL, with no complaint, for values that a need has yet to compute. */
static json_t *values_of_expression(struct loader *loader, const struct tree *value) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) values = NULL;
    loader->scope.resolver.deferred = false;
    if (!template_evaluate(value->text, &loader->scope.resolver, &values, &error))
        complain(loader, value, "%s", error->message);
    if (error || loader->scope.resolver.deferred)
        return NULL;
    json_t *parsed = json_is_string(values) ? json_parse_answer(json_string_value(values), NULL) : NULL;
    if (json_is_array(parsed))
        return parsed;
    json_decref(parsed);
    if (json_is_array(values))
        return g_steal_pointer(&values);
    if (values && !loader->scope.read_need && *(json_string_value(values) ?: "") != '[')
        return json_pack("[O]", values);
    complain(loader, value, "%s is not a list" HINT "give it a JSON list, such as [\"a\", \"b\"]",
             value->text);
    return NULL;
}

static json_t *values_of(struct loader *loader, const struct tree *value) {
    if (value->kind == TREE_MAP && value->count == 1 && tree_get(value, "glob"))
        return values_of_glob(loader, tree_get(value, "glob"));
    if (value->kind == TREE_MAP && value->count == 1 && tree_get(value, "file"))
        return values_of_file(loader, tree_get(value, "file"));
    if (value->kind == TREE_MAP && value->count == 1) {
        complain_unknown(loader, tree_key(value, 0), "source of values", tree_key(value, 0)->text,
                         (const char *[]){"glob", "file", NULL});
        return NULL;
    }
    if (value->kind == TREE_MAP) {
        complain(loader, value,
                 "an axis is a list, {glob: …}, {file: …} or a need's JSON" HINT
                 "put rows in a list: [{id: a, …}]");
        return NULL;
    }
    if (value->kind == TREE_SCALAR && template_is_one_value(value->text))
        return values_of_expression(loader, value);
    json_t *values = json_array();
    for (unsigned i = 0; i < list_size(value); i++) {
        const struct tree *item = list_item(value, i);
        bool has_values = item->kind == TREE_SCALAR && strstr(item->text, TEMPLATE_OPEN);
        json_array_append_new(values, has_values ? json_string(text_of(loader, item) ?: "?")
                                                 : tree_to_json(item, true));
    }
    return values;
}

static void label_values(struct loader *loader, const struct tree *at, struct axis *axis) {
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    axis->count = (int)MIN(json_array_size(axis->values), CELL_LIMIT + 1);
    axis->labels = ARENA_NEW(loader->arena, const char *, (size_t)axis->count);
    for (int i = 0; i < axis->count; i++) {
        const json_t *value = json_array_get(axis->values, (size_t)i),
                     *name = json_object_get(value, "id") ?: value;
        g_string_truncate(text, 0);
        if (json_is_object(name) || json_is_array(name))
            g_string_printf(text, "%d", i + 1);
        else
            json_append_plain(text, name);
        axis->labels[i] = arena_take(loader->arena, text_one_line(text->str, LONGEST_LABEL));
        if (!g_hash_table_add(taken, (void *)axis->labels[i]))
            complain(loader, at, "axis '%s' has '%s' twice" HINT "remove one, or use rows with an `id` each",
                     axis->name, axis->labels[i]);
    }
}

static void gather_fields(json_t *fields, json_t *row) {
    const char *name;
    json_t *value;
    json_object_foreach(row, name, value) {
        if (json_is_array(value) || !json_object_get(fields, name))
            json_object_set_new(fields, name, json_is_array(value) ? json_null() : json_object());
        gather_fields(json_object_get(fields, name), value);
    }
}

/* Notes what expressions may ask of the axis, so that a slip in one is an error and not just false. */
static void survey_values(struct loader *loader, const struct tree *written, struct axis *axis) {
    json_t *fields = arena_adopt(loader->arena, json_object(), json_release);
    const char **words = ARENA_NEW(loader->arena, const char *, (size_t)axis->count + 1);
    bool is_fixed = written->kind == TREE_LIST, has_lists = false;
    for (int i = 0; i < axis->count; i++) {
        json_t *value = json_array_get(axis->values, (size_t)i);
        gather_fields(fields, value);
        has_lists |= json_is_array(value);
        words[i] = json_string_value(value);
        is_fixed = is_fixed && words[i] && !strstr(written->items[i]->text, TEMPLATE_OPEN);
    }
    axis->fields = has_lists ? NULL : fields;
    axis->words = is_fixed ? words : NULL;
}

gint64 matrix_read(struct loader *loader, struct group *group) {
    g_autoptr(GPtrArray) sources = loader->scope.reads = g_ptr_array_new();
    const struct tree *matrix = group->matrix;
    bool is_map = expect_map(loader, matrix, "a matrix");
    gint64 cells = 1;
    group->axes = ARENA_NEW(loader->arena, struct axis, is_map ? matrix->count : 0);
    group->n_axes = 0;
    for (size_t i = 0; is_map && i < matrix->count; i++) {
        if (g_str_equal(tree_key(matrix, i)->text, EXCLUDE))
            continue;
        struct axis *axis = &group->axes[group->n_axes++];
        guint sources_before = sources->len;
        *axis = (struct axis){
            .name = tree_key(matrix, i)->text,
            .values = arena_adopt(loader->arena, values_of(loader, tree_value(matrix, i)), json_release)};
        label_values(loader, tree_value(matrix, i), axis);
        survey_values(loader, tree_value(matrix, i), axis);
        if (axis->values && !axis->count && sources->len == sources_before)
            complain(loader, tree_value(matrix, i),
                     "axis '%s' is empty" HINT "a matrix with no cells would pass having done nothing",
                     axis->name);
        cells = MIN(cells * (axis->values ? axis->count : 1), CELL_LIMIT + 1);
    }
    if (is_map && !group->n_axes)
        complain(loader, matrix, "the matrix has no axis" HINT "write, for example, {os: [linux, mac]}");
    if (cells > CELL_LIMIT)
        complain(loader, matrix, "the matrix passes the limit of %d cells" HINT "shorten an axis",
                 CELL_LIMIT);
    loader->scope.reads = NULL;
    /* One that cannot be laid out is read as a single node, so that its other errors show too. */
    bool awaits =
        !loader->scope.read_need && (sources->len || cells > CELL_LIMIT || !cells || !group->n_axes);
    for (int i = 0; i < group->n_axes; i++)
        awaits |= !group->axes[i].values;
    group->sources =
        awaits ? arena_adopt(loader->arena, g_ptr_array_ref(sources), (GDestroyNotify)g_ptr_array_unref)
               : NULL;
    return awaits ? 1 : cells;
}

int cell_choice(const struct group *group, int cell, int axis) {
    for (int later = group->n_axes - 1; later > axis; later--)
        cell /= group->axes[later].count;
    return cell % group->axes[axis].count;
}

/* Sets choices[axis] to the value that the rule names there, or leaves it -1. False if no cell can match. */
static bool read_exclusion(struct loader *loader, const struct group *group, const struct tree *rule,
                           int *choices) {
    bool sound = expect_map(loader, rule, "an exclusion") && rule->count;
    g_autofree const char **names = g_new0(const char *, (size_t)group->n_axes + 1);
    for (int i = 0; i < group->n_axes; i++) {
        names[i] = group->axes[i].name;
        choices[i] = -1;
    }
    for (size_t i = 0; sound && i < rule->count; i++) {
        int axis = choice_of(loader, tree_key(rule, i), "axis", names);
        const char *label =
            axis < 0 ? NULL : text_of(loader, tree_get(tree_value(rule, i), "id") ?: tree_value(rule, i));
        for (int j = 0; label && j < group->axes[axis].count; j++)
            choices[axis] = g_str_equal(group->axes[axis].labels[j], label) ? j : choices[axis];
        sound = label && choices[axis] >= 0;
        /* Files and outputs change, but in a list that is written here a value that isn't there is a slip. */
        if (label && !sound && tree_get(group->matrix, names[axis])->kind == TREE_LIST)
            complain(loader, tree_value(rule, i),
                     "axis '%s' has no value '%s'" HINT "name a value, or a row's `id`", names[axis], label);
    }
    return sound;
}

GArray *matrix_cells(struct loader *loader, const struct group *group) {
    int total = 1;
    for (int i = 0; i < group->n_axes; i++)
        total *= group->axes[i].count;
    const struct tree *rules = tree_get(group->matrix, EXCLUDE);
    g_autofree bool *excluded = g_new0(bool, (size_t)total + 1);
    g_autofree int *choices = g_new(int, (size_t)group->n_axes + 1);
    enter_unit(loader, &group->part->unit);
    for (unsigned i = 0; rules && i < list_size(rules); i++) {
        bool sound = read_exclusion(loader, group, list_item(rules, i), choices);
        for (int cell = 0; sound && cell < total; cell++) {
            int axis = 0;
            while (axis < group->n_axes &&
                   (choices[axis] < 0 || choices[axis] == cell_choice(group, cell, axis)))
                axis++;
            excluded[cell] |= axis == group->n_axes;
        }
    }
    GArray *cells = g_array_new(false, false, sizeof(int));
    for (int cell = 0; cell < total; cell++)
        if (!excluded[cell])
            g_array_append_val(cells, cell);
    if (rules && !cells->len && !group->count)
        complain(loader, rules,
                 "`exclude` leaves no cell" HINT "a matrix with no cells would pass having done nothing");
    return cells;
}

const char *matrix_cell_id(struct loader *loader, const struct group *group, int cell) {
    g_autoptr(GString) id = g_string_new(group->id);
    for (int i = 0; i < group->n_axes; i++)
        g_string_append(g_string_append_c(id, i ? ',' : '['),
                        group->axes[i].labels[cell_choice(group, cell, i)]);
    return arena_string(loader->arena, g_string_append_c(id, ']')->str);
}
