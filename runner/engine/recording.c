#include "runner/engine/recording.h"

struct recording {
    const struct recorder *source;
    GHashTable *said; /* attempt → the seq of each event of its agent's */
};

static bool index_line(void *data, const char *line, size_t size, G_GNUC_UNUSED GError **error) {
    struct recording *recording = data;
    struct event event;
    g_autoptr(json_t) object = event_parse(line, size, &event);
    bool is_said = object && event_is_from_agent(&event) && event.type != EVENT_PROVIDER_FAULT &&
                   event.type != EVENT_VERSION && event.type != EVENT_OTHER;
    const struct node_state *node = is_said ? state_node(recording->source->state, event.node) : NULL;
    const struct attempt_state *attempt = node ? node->newest : NULL;
    while (attempt && attempt->index != event.attempt)
        attempt = attempt->earlier;
    if (attempt && !g_hash_table_contains(recording->said, attempt))
        g_hash_table_insert(recording->said, (void *)attempt, g_array_new(false, false, sizeof event.seq));
    if (attempt)
        g_array_append_val(g_hash_table_lookup(recording->said, attempt), event.seq);
    return true;
}

struct recording *recording_new(const struct recorder *source, GError **error) {
    g_autoptr(Recording) recording = g_new(struct recording, 1);
    *recording =
        (struct recording){source, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return journal_read(source->journal, 0, index_line, recording, error) ? g_steal_pointer(&recording)
                                                                          : NULL;
}

void recording_free(struct recording *recording) {
    g_hash_table_unref(recording->said);
    g_free(recording);
}

const struct run_state *recording_state(const struct recording *recording) {
    return recording->source->state;
}

/* A cached result has no number, and stands for a first attempt. */
static gint64 place_of(const struct attempt_state *attempt) {
    return attempt && attempt->index ? MAX(attempt->number, 1) : 0;
}

const struct attempt_state *recording_next(const struct recording *recording, const struct node_state *node) {
    const struct node_state *recorded = state_node(recording->source->state, node->id);
    /* A command's result is of that command, and a verdict is on those criteria. */
    const char *key = node->owner && !node->trial ? "prompt" : "run";
    if (!recorded || !json_equal(json_object_get(recorded->definition, key) ?: json_null(),
                                 json_object_get(node->definition, key) ?: json_null()))
        return NULL;
    const struct attempt_state *attempt = recorded->attempt;
    while (attempt && (place_of(attempt) != place_of(node->attempt) + 1 || attempt->problem.cause ||
                       attempt->problem.code == ERROR_ABORTED))
        attempt = attempt->previous;
    return attempt;
}

bool recording_tell(const struct recording *recording, const struct attempt_state *attempt,
                    void (*visit)(void *data, struct event *event), void *data, GError **error) {
    const GArray *said = g_hash_table_lookup(recording->said, attempt);
    for (guint i = 0; said && i < said->len; i++) {
        struct event event;
        g_autoptr(json_t) object =
            journal_fetch(recording->source->journal, g_array_index(said, gint64, i), &event, error);
        if (!object)
            return false;
        visit(data, &event);
    }
    return true;
}

static char *describe_verdict(const struct node_state *node) {
    if (!node)
        return g_strdup("not in the plan");
    GString *text = g_string_new(status_names[node->status]);
    if (node->problem.code)
        g_string_append_printf(text, " with %s", error_names[node->problem.code]);
    int failed = 0;
    for (const struct check_result *check = node->attempt ? node->attempt->checks : NULL; check;
         check = check->next)
        if (check->clause)
            g_string_append_printf(text, "%s check %ld", failed++ ? " and" : " at", check->number);
    if (place_of(node->attempt) > 1)
        g_string_append_printf(text, " on attempt %ld", place_of(node->attempt));
    else if (node->attempt && node->attempt->passed_at_baseline)
        g_string_append(text, " at its baseline");
    return g_string_free(text, false);
}

void recording_compare(const struct recording *recording, struct recorder *recorder) {
    for (guint i = 0; i < recorder->state->nodes->len; i++) {
        const struct node_state *now = recorder->state->nodes->pdata[i],
                                *then = state_node(recording->source->state, now->id);
        g_autofree char *was = describe_verdict(then), *is = describe_verdict(now),
                        *text = g_strdup_printf("it was %s, and is now %s", was, is);
        /* What was stopped, or turned away, had no verdict. */
        if (!(now->owner && !now->trial) &&
            !(then && (then->status == STATUS_CANCELLED || then->problem.cause)) && !g_str_equal(was, is))
            record(recorder, &(struct event){.type = EVENT_VERDICT_DIFFERS,
                                             .node = now->id,
                                             .verdict_differs.text = text});
    }
}
