/* Applies nodes to values, within limits, and collects the faults. */
#include "spec/schema/validate.h"

#include "spec/schema/ecma.h"
#include "spec/schema/pointer.h"
#include "spec/schema/value.h"
#include "spec/text/text.h"

/* A unit of work is about a byte looked at; the limit is a second or two. */
enum {
    FAULT_LIMIT = 5,
    DEPTH_LIMIT = 4000,
    WORK_LIMIT = 100 * 1000 * 1000,
    NODE_COST = 8,
    PLACE_LIMIT = 200
};

bool visit_goes_on(const struct visit *visit, bool ok) {
    return !visit->validation->gave_up &&
           (ok || (!visit->quiet && visit->validation->n_faults < FAULT_LIMIT));
}

static void append_trail(GString *out, const struct trail *trail) {
    if (!trail)
        return;
    append_trail(out, trail->up);
    if (trail->name)
        pointer_append(out, trail->name);
    else
        g_string_append_printf(out, "/%zu", trail->index);
}

static void start_message(const struct visit *visit) {
    GString *faults = visit->validation->faults;
    g_autoptr(GString) place = g_string_new(NULL);
    append_trail(place, visit->trail);
    g_autofree char *line = text_one_line(place->str, PLACE_LIMIT);
    g_string_append_printf(faults, "%s%s%s", faults->len ? "; " : "", line, *line ? ": " : "");
}

bool visit_record(const struct visit *visit, const char *format, ...) {
    start_message(visit);
    visit->validation->n_faults++;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(visit->validation->faults, format, arguments);
    va_end(arguments);
    return false;
}

static bool give_up(const struct visit *visit, const char *limit) {
    if (!visit->validation->gave_up && !visit->validation->n_faults) {
        start_message(visit);
        g_string_append_printf(visit->validation->faults, "gave up at the limit on %s", limit);
    }
    visit->validation->gave_up = true;
    return false;
}

bool visit_spend(const struct visit *visit, size_t work) {
    visit->validation->work -= (gint64)work;
    return visit->validation->work < 0 ? give_up(visit, "work") : !visit->validation->gave_up;
}

bool visit_matches(const struct visit *visit, const struct ecma *pattern, const char *text, size_t size) {
    enum regex_result result = ecma_search(pattern, text, size, &visit->validation->work);
    return result == REGEX_GAVE_UP ? give_up(visit, "work, in a pattern") : result == REGEX_MATCH;
}

static bool apply_rules(struct visit *visit, const struct node *node) {
    unsigned types = value_types(visit->value);
    bool ok = true;
    visit->validation->depth++;
    for (size_t i = 0; i < node->n_rules && visit_goes_on(visit, ok); i++) {
        const struct rule *rule = &node->rules[i];
        if (rule->keyword->types & types)
            ok &= rule->keyword->holds(visit, rule);
    }
    visit->validation->depth--;
    return ok;
}

bool visit_apply(const struct visit *visit, const struct node *node) {
    bool tracks = node->tracks || visit->evaluated;
    size_t count = tracks ? json_object_size(visit->value) + json_array_size(visit->value) : 0;
    if (visit->validation->depth >= DEPTH_LIMIT)
        return give_up(visit, "depth");
    if (!visit_spend(visit, NODE_COST + node->n_rules + count))
        return false;
    if (json_is_false(node->json))
        return FAULT(visit, "nothing is allowed here");
    g_autofree bool *evaluated = count ? g_new0(bool, count) : NULL;
    struct visit inner = *visit;
    inner.evaluated = evaluated;
    bool ok = apply_rules(&inner, node);
    /* After a fault the verdict is settled, and calling its member unevaluated as well would mislead. */
    for (size_t i = 0; visit->evaluated && (ok || !visit->quiet) && i < count; i++)
        visit->evaluated[i] |= evaluated[i];
    return ok;
}

bool visit_try(const struct visit *visit, const struct node *node) {
    struct visit trial = *visit;
    trial.quiet = true;
    return visit_apply(&trial, node);
}

bool visit_child(const struct visit *visit, const struct node *node, const json_t *value, const char *name,
                 size_t index) {
    struct trail trail = {visit->trail, name, index};
    struct visit child = {visit->validation, value, &trail, visit->quiet, NULL};
    if (visit->evaluated)
        visit->evaluated[index] = true;
    if (json_is_false(node->json))
        return FAULT(&child, "this %s is not allowed", name ? "property" : "item");
    return visit_apply(&child, node);
}

enum schema_result schema_validate(const struct schema *schema, const json_t *instance, char **why) {
    g_autoptr(GString) faults = g_string_new(NULL);
    struct validation validation = {.faults = faults, .work = WORK_LIMIT};
    struct visit visit = {.validation = &validation, .value = instance};
    if (visit_apply(&visit, schema->root) && !validation.gave_up)
        return SCHEMA_VALID;
    if (why)
        *why = g_strdup(faults->str);
    /* A fault that was found before giving up still stands. */
    return validation.n_faults ? SCHEMA_INVALID : SCHEMA_GAVE_UP;
}
