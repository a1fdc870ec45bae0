#include "runner/store/recorder.h"

#include "spec/text/failure.h"

enum { BATCH_MILLISECONDS = 20 };

static bool fail_at(const struct run_state *state, gint64 seq, GError **error) {
    return fail(error, "the journal of run %s is damaged at event %ld" JOURNAL_DAMAGE_HINT, state->id ?: "?",
                seq);
}

static bool apply_line(void *data, const char *line, size_t size, GError **error) {
    struct recorder *recorder = data;
    if (!state_apply_line(recorder->state, line, size))
        return fail_at(recorder->state, recorder->state->seq + 1, error);
    recorder->committed = recorder->state->seq;
    return true;
}

bool recorder_catch_up(struct recorder *recorder, GError **error) {
    return state_outputs_were_read(recorder->state, error) &&
           journal_read(recorder->journal, recorder->state->seq, apply_line, recorder, error);
}

static gboolean on_timer(void *data) {
    struct recorder *recorder = data;
    recorder->timer = 0;
    if (!recorder_commit(recorder, NULL) && recorder->on_failure) {
        void (*on_failure)(void *, const GError *) = recorder->on_failure;
        recorder->on_failure = NULL;
        on_failure(recorder->failure_data, recorder->failure);
    }
    return G_SOURCE_REMOVE;
}

static void commit_soon(struct recorder *recorder) {
    recorder->timer = recorder->timer ?: g_timeout_add(BATCH_MILLISECONDS, on_timer, recorder);
}

/* Whatever follows a failure here may rest on an output that is missing, so none of it is saved. */
static char *fetch_output(void *data, gint64 seq) {
    struct recorder *recorder = data;
    struct run_state *state = recorder->state;
    struct event event;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) object = journal_fetch(recorder->journal, seq, &event, &error);
    if (object && event.type == EVENT_WORK_FINISHED && event.work_finished.output)
        return g_strdup(event.work_finished.output);
    if (object)
        fail_at(state, seq, &error);
    state->fetch_failure = state->fetch_failure ?: g_error_copy(error);
    recorder->failure = recorder->failure ?: g_error_copy(error);
    if (recorder->on_failure)
        commit_soon(recorder);
    return NULL;
}

struct recorder *recorder_new_unsaved(void) {
    return g_memdup2(&(struct recorder){.state = state_new()}, sizeof(struct recorder));
}

struct recorder *recorder_open(const char *path, enum journal_mode mode, GError **error) {
    struct journal *journal = journal_open(path, mode, error);
    if (!journal)
        return NULL;
    g_autoptr(Recorder) recorder = recorder_new_unsaved();
    recorder->journal = journal;
    recorder->state->fetch = fetch_output;
    recorder->state->source = recorder;
    bool ok = mode == JOURNAL_CREATE ||
              (recorder_catch_up(recorder, error) &&
               (recorder->state->seq ||
                fail(error, "the journal %s is damaged: it is empty" HINT "run the plan again", path)));
    return ok ? g_steal_pointer(&recorder) : NULL;
}

void recorder_free(struct recorder *recorder) {
    g_clear_handle_id(&recorder->timer, g_source_remove);
    g_clear_error(&recorder->failure);
    state_free(recorder->state);
    g_clear_pointer(&recorder->journal, journal_close);
    g_free(recorder);
}

bool recorder_commit(struct recorder *recorder, GError **error) {
    if (recorder->journal && !recorder->failure && journal_commit(recorder->journal, &recorder->failure))
        recorder->committed = recorder->state->seq;
    if (recorder->observer.on_commit)
        recorder->observer.on_commit(recorder->observer.data);
    if (recorder->failure)
        g_propagate_error(error, g_error_copy(recorder->failure));
    return !recorder->failure;
}

void record(struct recorder *recorder, struct event *event) {
    event->seq = recorder->state->seq + 1;
    event->time = g_get_real_time();
    struct event masked = *event;
    G_GNUC_UNUSED g_autoptr(Arena) replacements = event_mask(&masked, recorder->mask);
    if (recorder->journal && !recorder->failure)
        journal_append(recorder->journal, &masked, &recorder->failure);
    if (!state_apply(recorder->state, &masked))
        g_error("a %s event came out of turn", event_type_name(event->type));
    if (recorder->observer.on_event)
        recorder->observer.on_event(recorder->observer.data, recorder->state, &masked);
    commit_soon(recorder);
}

void recorder_notice(struct recorder *recorder, const char *format, ...) {
    const struct observer *observer = &recorder->observer;
    if (!observer->on_notice)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *line = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    g_autofree char *masked = mask_text(recorder->mask, line);
    observer->on_notice(observer->data, masked ?: line);
    /* Otherwise a commit is on its way. */
    if (recorder->committed == recorder->state->seq)
        observer->on_commit(observer->data);
}
