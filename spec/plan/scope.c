#include "spec/plan/scope.h"

#include "spec/event/outcome.h"
#include "spec/plan/layout.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

/* The start of a hint for a name that the object lacks: the nearest of its keys, or else the first few. */
static char *offer_keys(json_t *object, const char *name) {
    enum { MAX_LISTED = 20, MAX_KEY_SIZE = 60 };
    struct spelling spelling = {.word = name};
    g_autoptr(GString) list = g_string_new(NULL);
    int count = 0;
    const char *key;
    json_t *unused;
    json_object_foreach(object, key, unused) {
        spelling_offer(&spelling, key);
        g_autofree char *shown = count < MAX_LISTED ? text_one_line(key, MAX_KEY_SIZE) : NULL;
        if (shown)
            g_string_append_printf(list, "%s'%s'", count ? ", " : "", shown);
        count++;
    }
    if (spelling.best)
        return g_strdup_printf("did you mean '%s'? ", spelling.best);
    return count ? g_strdup_printf("there %s %s%s; ", count == 1 ? "is only" : "are", list->str,
                                   count > MAX_LISTED ? " and more" : "")
                 : g_strdup("");
}

static bool resolve_param(struct scope *scope, const char *name, json_t **value, GError **error) {
    json_t *found = json_object_get(scope->unit->params, name);
    *value = json_is_string(found) ? json_incref(found) : NULL;
    if (found) {
        scope->resolver.words = g_hash_table_lookup(scope->unit->choices, name);
        return true;
    }
    g_autofree char *offer = offer_keys(scope->unit->params, name);
    return fail(error, "unknown param '%s'" HINT "%sdeclare a new one under `params`", name, offer);
}

static bool resolve_variable(struct scope *scope, const char *name, json_t **value, GError **error) {
    if (unit_is_bound(scope->plan, scope->unit))
        return fail(error, "a client's plan cannot read `env`" HINT "use a param");
    const char *template = scope->node && !scope->in_node_env ? variables_get(scope->node->env, name) : NULL;
    g_autofree char *text = NULL;
    if (template) {
        text = scope_variable(scope, template, error);
        if (!text)
            return false;
    } else {
        const char *inherited = variables_get(scope->unit->env, name)
                                    ?: g_environ_getenv(scope->plan->elsewhere.environment ?: environ, name);
        text = inherited ? g_utf8_make_valid(inherited, -1) : NULL;
    }
    *value = text ? json_string_nocheck(text) : NULL;
    return true;
}

/* A field that is null has no value, like one that is absent. */
static json_t *follow_path(json_t *value, const char *const *path) {
    for (; *path; path++) {
        guint64 index;
        bool indexes =
            json_is_array(value) && g_ascii_string_to_unsigned(*path, 10, 0, G_MAXINT, &index, NULL);
        value = indexes ? json_array_get(value, index) : json_object_get(value, *path);
        value = json_is_null(value) ? NULL : value;
    }
    return json_incref(value);
}

/* A misspelt field would only be false, and so skip its node in a run that passes. A list may be short. */
static bool check_fields(const struct scope *scope, json_t *value, const char *const *path, const char *what,
                         const char *name, GError **error) {
    for (; *path && value && !json_is_null(value) && !scope->resolver.expects_absence; path++) {
        g_autoptr(json_t) member = follow_path(value, (const char *[]){*path, NULL});
        bool is_index = json_is_array(value) && g_ascii_isdigit(**path);
        if (is_index || json_object_get(value, *path)) {
            value = member;
            continue;
        }
        g_autofree char *offer = offer_keys(value, *path);
        return fail(error,
                    "there is no field '%s' in %s '%s', so it has no value" HINT
                    "%sif it may be absent, give a fallback: (….%s || false)",
                    *path, what, name, offer, *path);
    }
    return true;
}

static bool resolve_cell(struct scope *scope, const char *const *path, json_t **value, GError **error) {
    const struct group *group = scope->node ? scope->node->group : NULL;
    for (int i = 0; group && i < group->n_axes; i++) {
        if (!g_str_equal(group->axes[i].name, path[0]))
            continue;
        scope->resolver.deferred |= scope->node->kind == NODE_MATRIX;
        const struct axis *axis = &group->axes[i];
        if (scope->node->kind == NODE_MATRIX)
            return true;
        if (!check_fields(scope, axis->fields, path + 1, "any row of", axis->name, error))
            return false;
        scope->resolver.words = path[1] ? NULL : axis->words;
        *value = follow_path(json_array_get(axis->values, (size_t)cell_choice(group, scope->node->cell, i)),
                             path + 1);
        return true;
    }
    g_autoptr(json_t) axes = json_object();
    for (int i = 0; group && i < group->n_axes; i++)
        json_object_set_new(axes, group->axes[i].name, json_null());
    g_autofree char *offer = offer_keys(axes, path[0]);
    return fail(error, "unknown axis '%s'" HINT "%sdeclare a new one in the node's `matrix`", path[0], offer);
}

/* Those of the node's needs that the name stands for. Sets *group if it is a name that the node may read. */
static GPtrArray *needs_named(const struct scope *scope, const char *name, const struct group **group) {
    const struct plan *plan = scope->plan;
    const struct group *whole = layout_find(plan, scope->unit, name);
    g_autofree char *id = whole ? NULL : g_strconcat(scope->unit->prefix, name, NULL);
    const struct node *cell = id ? plan_find(plan, id) : NULL;
    GPtrArray *needs = g_ptr_array_new();
    /* A matrix is read before its node is, which then checks that what computes it is among its needs. */
    *group = !scope->node && scope->reads && whole && !whole->is_include ? whole : NULL;
    for (int i = 0; scope->node && i < scope->node->n_needs; i++) {
        const struct node *need = layout_node(plan, scope->node->needs[i]);
        if (need->group != whole && need != cell)
            continue;
        *group = need->group;
        g_ptr_array_add(needs, (void *)need);
    }
    return needs;
}

enum field { STATUS, OUTPUT, JSON, BRANCH, COMMIT };

static json_t *read_field(const struct scope *scope, const struct node *node, enum field field,
                          GError **error) {
    struct need_result need = scope->read_need(scope->data, node->id);
    g_autofree char *output = need.output;
    if (field == BRANCH || field == COMMIT)
        return json_string((field == BRANCH ? need.branch : need.commit) ?: "");
    if (field != STATUS && need.unusable) {
        fail(error, "the output of '%s' %s" HINT "pass it on in a file", node->id, need.unusable);
        return NULL;
    }
    json_t *value = field == JSON ? json_parse_printed(output, error)
                                  : json_string(field == STATUS ? need.status : output);
    if (!value)
        g_prefix_error(error, "the output of '%s' is not JSON: ", node->id);
    return value;
}

/* Of a matrix's cells: the worst status, the outputs, branches or commits a line each, or their JSON as a
 * list. */
static json_t *read_cells(const struct scope *scope, const GPtrArray *cells, enum field field,
                          GError **error) {
    g_autoptr(json_t) list = json_array();
    g_autoptr(GString) text = g_string_new(field == STATUS ? status_names[STATUS_PASSED] : NULL);
    for (guint i = 0; i < cells->len; i++) {
        const struct node *cell = cells->pdata[i];
        g_autoptr(json_t) value =
            cell->kind == NODE_MATRIX && field != STATUS ? NULL : read_field(scope, cell, field, error);
        if (!value && cell->kind != NODE_MATRIX)
            return NULL;
        const char *word = json_string_value(value) ?: "";
        if (field == JSON)
            json_array_append(list, value);
        else if (field == OUTPUT)
            g_string_append(g_string_append(text, i ? "\n" : ""), word);
        else if (field != STATUS)
            g_string_append(g_string_append(text, text->len && *word ? "\n" : ""), word);
        else if (!g_str_equal(word, status_names[STATUS_PASSED]) &&
                 !g_str_equal(text->str, status_names[STATUS_FAILED]))
            g_string_assign(text, word);
    }
    return field == JSON ? g_steal_pointer(&list) : json_string(text->str);
}

/* True if the node's own cell picks out just one of the group's. */
static bool is_paired(const struct node *node, const struct group *needed) {
    int shared = 0;
    for (int i = 0; i < needed->n_axes; i++)
        for (int j = 0; node->kind != NODE_MATRIX && j < node->group->n_axes; j++)
            shared += g_str_equal(needed->axes[i].name, node->group->axes[j].name);
    return shared == needed->n_axes;
}

static bool resolve_need(struct scope *scope, const char *const *path, json_t **value, GError **error) {
    const char *id = path[0];
    int field = text_index((const char *[]){"status", "output", "json", "branch", "commit", NULL}, path[1]);
    const struct group *group;
    g_autoptr(GPtrArray) needs = needs_named(scope, id, &group);
    if (!group)
        return fail(error,
                    "'%s' is not among this node's needs" HINT
                    "only a node that lists it in `needs` can read it",
                    id);
    if (field < 0 || (field != JSON && path[2]))
        return fail(error,
                    "a need has a status, an output, json, a branch and a commit" HINT
                    "write needs.%s.output, for example",
                    id);
    if (field >= BRANCH && scope->plan->land != LAND_BRANCHES)
        return fail(error, "'%s' will have no %s" HINT "give the plan `land: branches`", id, path[1]);
    static const char *const endings[] = {"passed", "failed", "skipped", "cancelled", NULL};
    scope->resolver.words = field == STATUS ? endings : NULL;
    if (scope->reads && !g_ptr_array_find(scope->reads, group, NULL))
        g_ptr_array_add(scope->reads, (void *)group);
    if (!scope->read_need || !scope->node) {
        scope->resolver.deferred = true;
        return true;
    }
    bool is_one = needs->len == 1 && (strchr(id, '[') || is_paired(scope->node, group));
    g_autoptr(json_t) whole =
        is_one ? read_field(scope, needs->pdata[0], field, error) : read_cells(scope, needs, field, error);
    if (!whole || !check_fields(scope, whole, path + 2, "the output of", id, error))
        return false;
    *value = follow_path(whole, path + 2);
    return true;
}

static bool resolve_call(struct scope *scope, const char *name, json_t **value, GError **error) {
    int function = text_index((const char *[]){"always", "success", "failure", NULL}, name);
    if (function < 0 || !scope->resolver.in_condition)
        return fail(
            error, "there is no function '%s' here" HINT "an `if` can call always(), success() and failure()",
            name);
    scope->asked_status = true;
    scope->resolver.deferred |= function && !scope->read_need;
    *value = json_boolean(((bool[]){true, scope->success, scope->failure})[function]);
    return true;
}

static bool resolve(struct resolver *resolver, const char *const *path, json_t **value, GError **error) {
    struct scope *scope = (struct scope *)resolver;
    if (path[1] && g_str_equal(path[1], "()"))
        return resolve_call(scope, path[0], value, error);
    if (path[1] && g_str_equal(path[0], "matrix"))
        return resolve_cell(scope, path + 1, value, error);
    if (path[1] && !path[2] && g_str_equal(path[0], "params"))
        return resolve_param(scope, path[1], value, error);
    if (path[1] && !path[2] && g_str_equal(path[0], "env"))
        return resolve_variable(scope, path[1], value, error);
    if (path[1] && g_str_equal(path[0], "needs"))
        return resolve_need(scope, path + 1, value, error);
    g_autofree char *name = g_strjoinv(".", (char **)path);
    return fail(
        error, "unknown value '%s'" HINT "use params.NAME, matrix.AXIS, env.NAME or needs.NODE.output", name);
}

struct scope scope_of(const struct plan *plan, const struct node *node) {
    return (struct scope){
        .resolver = {.resolve = resolve}, .plan = plan, .unit = node ? node->unit : NULL, .node = node};
}

char *scope_text(struct scope *scope, const char *template, GError **error) {
    return template_expand(template, TEMPLATE_TEXT, &scope->resolver, error);
}

char *scope_regex(struct scope *scope, const char *template, GError **error) {
    return template_expand(template, TEMPLATE_REGEX, &scope->resolver, error);
}

char *scope_variable(struct scope *scope, const char *template, GError **error) {
    bool in_condition = scope->resolver.in_condition;
    scope->resolver.in_condition = false;
    scope->in_node_env = true;
    char *value = scope_text(scope, template, error);
    scope->in_node_env = false;
    scope->resolver.in_condition = in_condition;
    scope->resolver.words = NULL; /* they were of something inside it */
    return value;
}

bool scope_condition(struct scope *scope, const char *condition, bool *holds, GError **error) {
    g_autoptr(json_t) value = NULL;
    scope->resolver.in_condition = true;
    bool ok = template_evaluate(condition, &scope->resolver, &value, error);
    scope->resolver.in_condition = false;
    *holds = json_is_true(value);
    return ok;
}
