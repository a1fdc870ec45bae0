#include "spec/plan/scope.h"

#include "spec/text/text.h"

#include <string.h>

static bool resolve_param(const struct scope *scope, const char *name, json_t **value, GError **error) {
    *value = json_incref(json_object_get(scope->plan->params, name));
    if (*value)
        return true;
    struct spelling spelling = {.word = name};
    const char *known;
    json_t *unused;
    json_object_foreach(scope->plan->params, known, unused) spelling_offer(&spelling, known);
    if (spelling.best)
        return fail(error, "unknown param '%s'" HINT "did you mean '%s'?", name, spelling.best);
    return fail(error, "unknown param '%s'" HINT "declare it under `params`", name);
}

static bool resolve_variable(struct scope *scope, const char *name, json_t **value, GError **error) {
    const char *template = scope->node && !scope->in_node_env ? variables_get(scope->node->env, name) : NULL;
    g_autofree char *text = NULL;
    if (template) {
        text = scope_variable(scope, template, error);
        if (!text)
            return false;
    } else {
        const char *inherited = variables_get(scope->plan->env, name) ?: g_getenv(name);
        text = inherited ? g_utf8_make_valid(inherited, -1) : NULL;
    }
    *value = text ? json_string(text) : NULL;
    return true;
}

static json_t *follow_path(json_t *value, const char *const *path) {
    for (; *path; path++) {
        guint64 index;
        bool indexes =
            json_is_array(value) && g_ascii_string_to_unsigned(*path, 10, 0, G_MAXINT, &index, NULL);
        value = indexes ? json_array_get(value, index) : json_object_get(value, *path);
    }
    return json_incref(value);
}

static bool is_need(const struct scope *scope, const char *id) {
    const struct node *need = scope->node ? plan_find(scope->plan, id) : NULL;
    for (int i = 0; need && i < scope->node->n_needs; i++)
        if (&scope->plan->nodes[scope->node->needs[i]] == need)
            return true;
    return false;
}

static bool resolve_need(struct scope *scope, const char *const *path, json_t **value, GError **error) {
    enum { STATUS, OUTPUT, JSON };
    const char *id = path[0];
    int field = text_index((const char *[]){"status", "output", "json", NULL}, path[1]);
    if (!is_need(scope, id))
        return fail(error,
                    "'%s' is not among this node's needs" HINT
                    "only a node that lists it in `needs` can read it",
                    id);
    if (field < 0 || (field != JSON && path[2]))
        return fail(error,
                    "a need has a status, an output and json" HINT "write needs.%s.output, for example", id);
    if (!scope->read_need) {
        scope->resolver.deferred = true;
        return true;
    }
    struct need_result need = scope->read_need(scope->data, id);
    g_autofree char *output = need.output;
    if (field != STATUS && need.unusable)
        return fail(error, "the output of '%s' %s" HINT "pass it on in a file", id, need.unusable);
    if (field != JSON) {
        *value = json_string(field == STATUS ? need.status : output);
        return true;
    }
    g_autoptr(json_t) parsed = json_parse_answer(output, error);
    if (!parsed) {
        g_prefix_error(error, "the output of '%s' is not JSON: ", id);
        return false;
    }
    *value = follow_path(parsed, path + 2);
    return true;
}

static bool resolve(struct resolver *resolver, const char *const *path, json_t **value, GError **error) {
    struct scope *scope = (struct scope *)resolver;
    if (path[1] && !path[2] && g_str_equal(path[0], "params"))
        return resolve_param(scope, path[1], value, error);
    if (path[1] && !path[2] && g_str_equal(path[0], "env"))
        return resolve_variable(scope, path[1], value, error);
    if (path[1] && g_str_equal(path[0], "needs"))
        return resolve_need(scope, path + 1, value, error);
    g_autofree char *name = g_strjoinv(".", (char **)path);
    return fail(error, "unknown value '%s'" HINT "use params.NAME, env.NAME or needs.NODE.output", name);
}

struct scope scope_of(const struct plan *plan, const struct node *node) {
    return (struct scope){.resolver = {resolve, false}, .plan = plan, .node = node};
}

char *scope_text(struct scope *scope, const char *template, GError **error) {
    return template_expand(template, TEMPLATE_TEXT, &scope->resolver, error);
}

char *scope_regex(struct scope *scope, const char *template, GError **error) {
    return template_expand(template, TEMPLATE_REGEX, &scope->resolver, error);
}

char *scope_variable(struct scope *scope, const char *template, GError **error) {
    scope->in_node_env = true;
    char *value = scope_text(scope, template, error);
    scope->in_node_env = false;
    return value;
}
