#include "runner/job/recording.h"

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
