/* Folds the events of the run as a whole, and hands on the rest. */
#include "spec/event/apply.h"

struct run_state *state_new(void) {
    struct arena *arena = arena_new();
    struct run_state *state = ARENA_NEW(arena, struct run_state, 1);
    GDestroyNotify free_table = (GDestroyNotify)g_hash_table_unref;
    state->arena = arena;
    GPtrArray **lists[] = {&state->nodes, &state->changes, &state->landable, &state->landed,
                           &state->spenders};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    state->kept =
        arena_adopt(arena, g_array_new(false, false, sizeof(struct edit)), (GDestroyNotify)g_array_unref);
    state->by_id = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    state->times =
        arena_adopt(arena, g_array_new(false, false, sizeof(gint64)), (GDestroyNotify)g_array_unref);
    state->standings = arena_adopt(arena, json_object(), json_release);
    return state;
}

void state_free(struct run_state *state) {
    g_clear_error(&state->fetch_failure);
    arena_free(state->arena);
}

static void keep_files(struct run_state *state, const struct event *event) {
    struct edits files = edits_decode(state->arena, event->files_kept.files);
    g_array_append_vals(state->kept, files.items, (guint)files.count);
}

static void merge_changes(struct run_state *state, const struct event *event) {
    g_autoptr(GPtrArray) changes = state_changes(state, event->changes_merged.changes);
    for (guint i = 0; i < changes->len; i++) {
        struct change *change = changes->pdata[i];
        g_autofree char *key = g_strdup_printf("%ld", change->seq);
        const json_t *files = json_object_get(event->changes_merged.files, key);
        change->merged = files ? edits_decode(state->arena, files) : change->edits;
    }
    state->landing = keep_json(state, event->changes_merged.changes);
}

static void settle_changes(struct run_state *state, const struct event *event) {
    g_autoptr(GPtrArray) changes = state_changes(state, event->changes_settled.changes);
    for (guint i = 0; i < changes->len; i++) {
        struct change *change = changes->pdata[i];
        change->status = event->changes_settled.status;
        change->landed_seq = event->seq;
        if (change->status == CHANGE_LANDED)
            g_ptr_array_add(state->landed, change);
    }
    state->landing = NULL;
}

void state_interrupt(struct run_state *state) {
    if (state->status != STATUS_RUNNING)
        return;
    state->status = STATUS_CANCELLED;
    state->reason = "interrupted: fleetrun was killed, or its machine went down";
    for (guint i = 0; i < state->nodes->len; i++)
        apply_interruption(state, state->nodes->pdata[i], state->reason);
}

static void set_standing(struct run_state *state, const char *agent, enum standing standing, gint64 slots) {
    json_object_set_new(state->standings, agent,
                        json_pack("{si sI}", "standing", (int)standing, "slots", (json_int_t)slots));
}

static void begin_session(struct run_state *state, const struct event *event) {
    state_interrupt(state);
    state->id = state->id ?: keep(state, event->run_started.id ?: "");
    state->name = keep(state, event->run_started.name ?: "");
    state->request = keep_json(state, event->run_started.request);
    state->started = state->started ?: event->time;
    state->updated = event->time;
    json_object_clear(state->standings);
    const char *agent;
    json_t *slots;
    json_object_foreach(json_object_get(event->run_started.request, "slots"), agent, slots) {
        set_standing(state, agent, STANDING_READY, json_integer_value(slots));
    }
    /* Only a landing is for good. */
    for (guint i = 0; i < state->changes->len; i++) {
        struct change *change = state->changes->pdata[i];
        change->status = change->status == CHANGE_LANDED ? CHANGE_LANDED : CHANGE_PENDING;
    }
    state->status = STATUS_RUNNING;
    state->reason = NULL;
}

bool state_apply(struct run_state *state, const struct event *event) {
    if (event->seq != state->seq + 1 || (event->type == EVENT_RUN_STARTED) != (state->seq == 0) ||
        event->time < 0)
        return false;
    bool was_running = state->status == STATUS_RUNNING;
    if (event->type == EVENT_RUN_STARTED || event->type == EVENT_RUN_RESUMED) {
        begin_session(state, event);
    } else if (event->type == EVENT_RUN_FINISHED) {
        state->status = event->run_finished.status;
        state->reason = keep(state, event->run_finished.reason);
    } else if (event->type == EVENT_CHANGES_MERGED) {
        merge_changes(state, event);
    } else if (event->type == EVENT_CHANGES_SETTLED) {
        settle_changes(state, event);
    } else if (event->type == EVENT_FILES_KEPT) {
        keep_files(state, event);
    } else if (event->type == EVENT_AGENT_STANDING) {
        set_standing(state, event->agent_standing.agent, event->agent_standing.standing,
                     event->agent_standing.slots);
    } else if (event->type != EVENT_NOTICE && event->type != EVENT_CONNECTION_REFUSED &&
               !apply_node_event(state, event)) {
        return false;
    }
    state->seq = event->seq;
    g_array_append_val(state->times, event->time);
    /* What is added to a run after its end takes none of its time. */
    if (was_running)
        state->duration += event->time - state->updated;
    state->updated = event->time;
    return true;
}

bool state_apply_line(struct run_state *state, const char *line, size_t size) {
    struct event event;
    g_autoptr(json_t) object = event_parse(line, size, &event);
    return object && state_apply(state, &event);
}
