#include "spec/plan/matrix.h"

#include "spec/plan/form.h"
#include "spec/plan/matrix_file.h"
#include "spec/plan/matrix_glob.h"
#include "spec/plan/values.h"
#include "spec/text/slug.h"

#include <string.h>

#define EXCLUDE "exclude"

/* NULL, with no complaint, for values that a need has yet to compute. */
static json_t *values_of_expression(struct loader *loader, const struct tree *value) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) values = NULL;
    loader->scope.resolver.deferred = false;
    if (!template_evaluate(value->text, &loader->scope.resolver, &values, &error))
        complain(loader, value, "%s", error->message);
    if (error || loader->scope.resolver.deferred)
        return NULL;
    json_t *parsed = json_is_string(values) ? json_parse_printed(json_string_value(values), NULL) : NULL;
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
        axis->labels[i] = arena_take(loader->arena, slug_of(text->str));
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
        const char *value =
            axis < 0 ? NULL : text_of(loader, tree_get(tree_value(rule, i), "id") ?: tree_value(rule, i));
        g_autofree char *label = value ? slug_of(value) : NULL;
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
