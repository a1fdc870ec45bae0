/* The coordinator's side of a launcher: the stage that stands in for all the others. It sends the job,
 * records the events that come back, and believes only the result record. */
#include "runner/engine/remote/job.h"
#include "runner/engine/remote/launcher.h"
#include "runner/engine/remote/protocol.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "spec/text/text.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>
#include <unistd.h>

enum {
    ERRORS_KEPT = 2000,
    MAX_LINE_SIZE = 256 << 20,
    RECHECK_TRIES = 4,
    STOP_PATIENCE_SECONDS = 5,
    QUIET_WAIT_SECONDS = 3
};

struct errand {
    struct attempt *attempt;
    struct launch launch;
    const char *record, *refusal;
    int tries;

    int input; /* the far side's stdin */
    GString *unsent, *line, *errors;
    size_t sent;
    guint sender, timer;
    gint64 base;  /* the far side numbers its events from after this */
    GArray *seqs; /* what each of them became here */
    bool has_begun, is_stopping, fell_silent;
};

static gboolean give_up(void *data) {
    struct errand *errand = data;
    errand->timer = 0;
    errand->fell_silent = true;
    process_stop(errand->attempt->process, PROCESS_GRACE);
    return G_SOURCE_REMOVE;
}

static void wait_at_most(struct errand *errand, gint64 seconds) {
    g_clear_handle_id(&errand->timer, g_source_remove);
    errand->timer = g_timeout_add((guint)seconds * 1000, give_up, errand);
}

static char *launchers_words(const struct errand *errand) {
    g_autofree char *valid = g_utf8_make_valid(errand->errors->str, (gssize)errand->errors->len);
    return text_one_line(g_strstrip(valid), ERRORS_KEPT);
}

static gboolean tell_of_wait(void *data) {
    struct errand *errand = data;
    g_autofree char *said = launchers_words(errand);
    errand->timer = 0;
    if (!errand->attempt->rechecked && !errand->is_stopping)
        attempt_record(errand->attempt, &(struct event){.type = EVENT_ATTEMPT_WAITING,
                                                        .attempt_waiting.text = *said ? said : NULL});
    return G_SOURCE_REMOVE;
}

void errand_stop(struct errand *errand, gint64 grace) {
    /* Asked in words, the far side still says what its attempt had done and spent. */
    if (!errand->has_begun || !grace || write(errand->input, "\n", 1) != 1)
        process_stop(errand->attempt->process, grace);
    else if (!errand->is_stopping)
        wait_at_most(errand, grace / G_TIME_SPAN_SECOND + STOP_PATIENCE_SECONDS);
    errand->is_stopping = true;
}

static gboolean send_more(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct errand *errand = data;
    ssize_t size = write(fd, errand->unsent->str + errand->sent, errand->unsent->len - errand->sent);
    errand->sent += (size_t)MAX(size, 0);
    if (errand->sent < errand->unsent->len && (size >= 0 || errno == EAGAIN))
        return G_SOURCE_CONTINUE;
    errand->sender = 0;
    return G_SOURCE_REMOVE;
}

static bool is_of_work(const struct event *event) {
    return event_is_from_agent(event) || event->type == EVENT_BRIEFED || event->type == EVENT_VIOLATION ||
           event->type == EVENT_CHANGED || event->type == EVENT_WORK_FINISHED ||
           event->type == EVENT_CHECK_FINISHED;
}

static void take_event(struct errand *errand, const char *text) {
    struct attempt *attempt = errand->attempt;
    struct event event;
    g_autoptr(json_t) object = event_parse(text, strlen(text), &event);
    if (!object || !is_of_work(&event))
        return;
    for (size_t i = 0; event.type == EVENT_VIOLATION && i < json_array_size(event.violation.causes); i++) {
        gint64 place = json_integer_value(json_array_get(event.violation.causes, i)) - errand->base - 1;
        if (place >= 0 && place < errand->seqs->len)
            json_array_set_new(event.violation.causes, i,
                               json_integer(g_array_index(errand->seqs, gint64, place)));
    }
    attempt_record(attempt, &event);
    g_array_append_val(errand->seqs, event.seq);
    if (event.type == EVENT_USAGE)
        recorder_commit(attempt->run->recorder, NULL);
    if (event.type == EVENT_PROVIDER_FAULT && attempt->post.assignment)
        staffing_note_fault(attempt->run->staffing, &attempt->post, &event);
}

static char *text_after(const char *line, const char *word) {
    g_autoptr(json_t) text = g_str_has_prefix(line, word)
                                 ? json_parse(line + strlen(word), strlen(line + strlen(word)), NULL)
                                 : NULL;
    return g_strdup(json_string_value(text));
}

static void take_line(struct errand *errand, const char *line) {
    struct attempt *attempt = errand->attempt;
    char *secret = text_after(line, FAR_SECRET);
    if (secret)
        g_hash_table_insert(attempt->run->needs.secret_outputs, (void *)attempt->node->id, secret);
    errand->refusal = errand->refusal ?: arena_take(attempt->arena, text_after(line, FAR_REFUSAL));
    if (g_str_has_prefix(line, FAR_EVENT))
        take_event(errand, line + strlen(FAR_EVENT));
    errand->has_begun |= g_str_has_prefix(line, FAR_ALIVE);
}

static void on_output(void *data, enum stream stream, const char *bytes, size_t size) {
    struct errand *errand = data;
    if (stream == STREAM_ERR) {
        g_string_append_len(errand->errors, bytes, (gssize)size);
        g_string_erase(errand->errors, 0,
                       (gssize)(errand->errors->len - MIN(errand->errors->len, ERRORS_KEPT)));
        return;
    }
    for (const char *end; (end = memchr(bytes, '\n', size));
         size -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        take_line(errand, g_string_append_len(errand->line, bytes, end - bytes)->str);
        g_string_truncate(errand->line, 0);
    }
    if (errand->line->len < MAX_LINE_SIZE)
        g_string_append_len(errand->line, bytes, (gssize)size);
    /* A wait in a queue may be of any length. */
    if (errand->has_begun && !errand->is_stopping && !errand->fell_silent)
        wait_at_most(errand, FAR_SILENCE_SECONDS);
}

/* A file that held a secret is kept among the far side's workspaces, which may be on a disk of its own. */
static void require_whole_change(struct attempt *attempt) {
    const struct change *change = attempt->rechecked ? NULL : attempt->state->change;
    const char *blobs = change ? attempt->run->project->blobs : NULL;
    for (size_t i = 0; change && i < 2 * change->edits.count; i++) {
        const struct edit *edit = &change->edits.items[i / 2];
        const struct version *version = i % 2 ? &edit->before : &edit->after;
        g_autoptr(GBytes) kept = NULL;
        if (!blob_is_at_hand(blobs, version) && !(kept = blob_load(blobs, &version->digest, NULL)))
            attempt_fail(attempt, ERROR_SPAWN_FAILED,
                         "its edit of %s cannot be brought here, as that file holds a secret" HINT
                         "give both sides one XDG_STATE_HOME, or resume without the launcher",
                         edit->path);
    }
}

/* False if there is no record, or if it speaks of events that never came. */
static bool take_result(struct errand *errand) {
    struct attempt *attempt = errand->attempt;
    g_autoptr(GBytes) bytes = files_map(errand->record);
    g_autoptr(json_t) result =
        bytes ? json_parse(files_subject(bytes).bytes, g_bytes_get_size(bytes), NULL) : NULL;
    unlink(errand->record);
    int code = text_index(error_names, json_text(result, "code")),
        cause = text_index(provider_fault_names, json_text(result, "cause"));
    if (result && !errand->has_begun)
        errand->refusal = "the attempt ran, but nothing that it printed came back" HINT
                          "the launcher must pass stdout on, unchanged";
    if (code < 0 || json_count(result, "events") != errand->seqs->len ||
        (code == ERROR_ABORTED && !errand->is_stopping))
        return false;
    if (!code)
        require_whole_change(attempt);
    else
        attempt_fail(attempt, code, "%s", code == ERROR_ABORTED ? attempt->run->halt_reason : json_text(result, "message") ?: "");
    attempt->cause = MAX(cause, 0);
    attempt->satisfied = json_flag(result, "satisfied");
    if (attempt->probe)
        g_strlcpy(attempt->probe->failure.hex, json_text(result, "failure") ?: "",
                  sizeof attempt->probe->failure.hex);
    return true;
}

static char *describe_loss(const struct errand *errand, const struct process_result *result) {
    g_autofree char *how = process_describe(result, &errand->launch), *said = launchers_words(errand);
    return g_strdup_printf("%s: %s%s%s%s", provider_fault_phrase(PROVIDER_LOST),
                           errand->fell_silent ? "it fell silent" : "the launcher ",
                           errand->fell_silent ? "" : how, *said ? ": " : "", said);
}

static void note_refusal(struct errand *errand) {
    struct attempt *attempt = errand->attempt;
    g_autofree char *said = errand->has_begun ? NULL : launchers_words(errand);
    if (said && launcher_refused(attempt->run->plan->fleet.launcher, said))
        errand->refusal =
            arena_take(attempt->arena,
                       g_strdup_printf("the launcher refuses it: %s" HINT
                                       "mend the node's `resources` or the fleet's `launcher`, then resume",
                                       said));
}

static void finish(struct attempt *attempt) {
    if (attempt->holds_gate)
        gate_leave(&attempt->run->tree_gate);
    attempt->holds_gate = false;
    attempt_conclude(attempt);
}

static void set_out(void *data);

static void on_end(void *data, const struct process_result *result) {
    struct errand *errand = data;
    struct attempt *attempt = errand->attempt;
    attempt->process = NULL;
    descriptor_close(&errand->input);
    g_clear_handle_id(&errand->sender, g_source_remove);
    g_clear_handle_id(&errand->timer, g_source_remove);
    note_refusal(errand);
    g_autofree char *loss = take_result(errand) ? NULL : describe_loss(errand, result);
    attempt->run->may_have_left_jobs |= loss != NULL;
    if (loss && attempt->run->halt_reason) {
        attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
    } else if (loss && errand->refusal && !attempt->rechecked) {
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", errand->refusal);
    } else if (loss && attempt->rechecked && errand->tries < RECHECK_TRIES) {
        set_out(errand); /* a recheck has no record of its own to be tried again from */
        return;
    } else if (loss && attempt->rechecked) {
        GError *error = NULL;
        fail(&error, "cannot check '%s' again: %s", attempt->node->id, errand->refusal ?: loss);
        attempt_fault(attempt, error);
    } else if (loss) {
        attempt_fail(attempt, attempt->node->prompt ? ERROR_AGENT_ERROR : ERROR_SPAWN_FAILED, "%s", loss);
        attempt->cause = PROVIDER_LOST;
    }
    finish(attempt);
}

static bool start_launcher(struct errand *errand, GError **error) {
    struct attempt *attempt = errand->attempt;
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    g_auto(Descriptor) theirs = ends[0];
    g_autofree char *input = g_strdup_printf("/proc/self/fd/%d", theirs);
    g_autoptr(Invocation) invocation =
        launcher_invocation(attempt->run->plan->fleet.launcher, attempt->node, attempt->run->folder->id);
    errand->input = ends[1];
    errand->launch = (struct launch){
        .invocation = invocation, .input = input, .on_output = on_output, .on_end = on_end, .data = errand};
    if (g_unix_set_fd_nonblocking(errand->input, true, error) &&
        attempt_start_process(attempt, &errand->launch, NULL, error)) {
        errand->sender = g_unix_fd_add(errand->input, G_IO_OUT, send_more, errand);
        errand->timer = g_timeout_add(QUIET_WAIT_SECONDS * 1000, tell_of_wait, errand);
        return true;
    }
    descriptor_close(&errand->input);
    g_prefix_error(error, "the fleet's launcher: ");
    return false;
}

static void set_out(void *data) {
    struct errand *errand = data;
    struct attempt *attempt = errand->attempt;
    struct run *run = attempt->run;
    /* A name of its own, since an attempt that was given up for lost may yet write its record. */
    g_autofree char *name = g_uuid_string_random();
    errand->record = arena_take(attempt->arena, g_build_filename(run->folder->path, "results", name, NULL));
    errand->tries++;
    errand->sent = errand->has_begun = errand->fell_silent = false;
    errand->base = run->state->seq;
    g_array_set_size(errand->seqs, 0);
    g_string_truncate(errand->line, 0);
    run->job_index = run->job_index ?: job_index_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) job =
        run->halt_reason ? NULL : job_describe(run->job_index, attempt, errand->record, &error);
    if (job) {
        json_put(g_string_truncate(errand->unsent, 0), NULL, job);
        g_string_append_c(errand->unsent, '\n');
    }
    if (job && start_launcher(errand, &error))
        return;
    attempt_fail(attempt, error ? ERROR_SPAWN_FAILED : ERROR_ABORTED, "%s",
                 error ? error->message : run->halt_reason);
    finish(attempt);
}

void stage_launch(struct attempt *attempt) {
    struct arena *arena = attempt->arena;
    struct errand *errand = attempt->errand = ARENA_NEW(arena, struct errand, 1);
    *errand = (struct errand){
        .attempt = attempt,
        .unsent = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .line = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .errors = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .seqs = arena_adopt(arena, g_array_new(false, false, sizeof(gint64)), (GDestroyNotify)g_array_unref)};
    /* We cannot tell when the far side's checks need a steady tree, so it stays steady throughout. */
    attempt->holds_gate = attempt_has_workspaces(attempt);
    if (attempt->holds_gate)
        gate_enter(&attempt->run->tree_gate, false, set_out, errand);
    else
        set_out(errand);
}
