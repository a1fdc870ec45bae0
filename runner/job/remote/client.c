/* The executor that has a launcher carry the job out elsewhere. It sends the job, records the events that
 * come back, and believes only the result record. */
#include "runner/job/remote/client.h"

#include "runner/job/checkout.h"
#include "runner/job/executor.h"
#include "runner/job/remote/launcher.h"
#include "runner/job/remote/protocol.h"
#include "runner/job/remote/request.h"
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

struct remote {
    struct request_index *index;
    bool may_have_left_jobs;
};

struct remote *remote_new(const struct plan_request *request) {
    return g_memdup2(&(struct remote){.index = request_index_new(request)}, sizeof(struct remote));
}

bool remote_free(struct remote *remote) {
    bool may_have_left_jobs = remote->may_have_left_jobs;
    request_index_free(remote->index);
    g_free(remote);
    return may_have_left_jobs;
}

struct remote_job {
    struct execution *execution;
    struct launch launch;
    const char *record, *refusal;
    int tries;

    int input; /* the worker's stdin */
    GString *unsent, *line, *errors;
    size_t sent;
    guint sender, timer;
    gint64 base;  /* the worker numbers its events from after this */
    GArray *seqs; /* what each of them became here */
    bool has_begun, is_stopping, fell_silent;
};

static gboolean give_up(void *data) {
    struct remote_job *remote = data;
    remote->timer = 0;
    remote->fell_silent = true;
    execution_stop_process(remote->execution, PROCESS_GRACE);
    return G_SOURCE_REMOVE;
}

static void wait_at_most(struct remote_job *remote, gint64 seconds) {
    g_clear_handle_id(&remote->timer, g_source_remove);
    remote->timer = g_timeout_add((guint)seconds * 1000, give_up, remote);
}

static char *launchers_words(const struct remote_job *remote) {
    g_autofree char *valid = g_utf8_make_valid(remote->errors->str, (gssize)remote->errors->len);
    return text_one_line(g_strstrip(valid), ERRORS_KEPT);
}

static gboolean tell_of_wait(void *data) {
    struct remote_job *remote = data;
    g_autofree char *said = launchers_words(remote);
    remote->timer = 0;
    if (job_is_attempt(remote->execution->job) && !remote->is_stopping)
        execution_record(remote->execution, &(struct event){.type = EVENT_ATTEMPT_WAITING,
                                                            .attempt_waiting.text = *said ? said : NULL});
    return G_SOURCE_REMOVE;
}

/* Asked in words, the worker still says what its attempt had done and spent. */
static bool ask_to_stop(void *data, gint64 grace) {
    struct remote_job *remote = data;
    bool has_asked = remote->has_begun && grace && write(remote->input, "\n", 1) == 1;
    if (has_asked && !remote->is_stopping)
        wait_at_most(remote, grace / G_TIME_SPAN_SECOND + STOP_PATIENCE_SECONDS);
    remote->is_stopping = true;
    return has_asked;
}

static gboolean send_more(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct remote_job *remote = data;
    ssize_t size = write(fd, remote->unsent->str + remote->sent, remote->unsent->len - remote->sent);
    remote->sent += (size_t)MAX(size, 0);
    if (remote->sent < remote->unsent->len && (size >= 0 || errno == EAGAIN))
        return G_SOURCE_CONTINUE;
    remote->sender = 0;
    return G_SOURCE_REMOVE;
}

static bool is_of_work(const struct event *event) {
    return event_is_from_agent(event) || event->type == EVENT_BRIEFED || event->type == EVENT_VIOLATION ||
           event->type == EVENT_CHANGED || event->type == EVENT_WORK_FINISHED ||
           event->type == EVENT_CHECK_FINISHED;
}

static void take_event(struct remote_job *remote, const char *text) {
    struct execution *execution = remote->execution;
    struct event event;
    g_autoptr(json_t) object = event_parse(text, strlen(text), &event);
    if (!object || !is_of_work(&event))
        return;
    for (size_t i = 0; event.type == EVENT_VIOLATION && i < json_array_size(event.violation.causes); i++) {
        gint64 place = json_integer_value(json_array_get(event.violation.causes, i)) - remote->base - 1;
        if (place >= 0 && place < remote->seqs->len)
            json_array_set_new(event.violation.causes, i,
                               json_integer(g_array_index(remote->seqs, gint64, place)));
    }
    execution_record(execution, &event);
    g_array_append_val(remote->seqs, event.seq);
    if (event.type == EVENT_USAGE)
        recorder_commit(execution->host->recorder, NULL);
    if (event.type == EVENT_PROVIDER_FAULT && execution->job->assignment)
        execution->host->listener.on_provider_fault(execution->host->listener.data, execution->job, &event);
}

static char *text_after(const char *line, const char *word) {
    g_autoptr(json_t) text = g_str_has_prefix(line, word)
                                 ? json_parse(line + strlen(word), strlen(line + strlen(word)), NULL)
                                 : NULL;
    return g_strdup(json_string_value(text));
}

static void take_line(struct remote_job *remote, const char *line) {
    struct execution *execution = remote->execution;
    char *secret = text_after(line, REMOTE_SECRET);
    if (secret)
        g_hash_table_insert(execution->host->needs->secret_outputs, (void *)execution->node->id, secret);
    remote->refusal = remote->refusal ?: arena_take(execution->arena, text_after(line, REMOTE_REFUSAL));
    if (g_str_has_prefix(line, REMOTE_EVENT))
        take_event(remote, line + strlen(REMOTE_EVENT));
    remote->has_begun |= g_str_has_prefix(line, REMOTE_ALIVE);
}

static void on_output(void *data, enum stream stream, const char *bytes, size_t size) {
    struct remote_job *remote = data;
    if (stream == STREAM_ERR) {
        g_string_append_len(remote->errors, bytes, (gssize)size);
        g_string_erase(remote->errors, 0,
                       (gssize)(remote->errors->len - MIN(remote->errors->len, ERRORS_KEPT)));
        return;
    }
    for (const char *end; (end = memchr(bytes, '\n', size));
         size -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        take_line(remote, g_string_append_len(remote->line, bytes, end - bytes)->str);
        g_string_truncate(remote->line, 0);
    }
    if (remote->line->len < MAX_LINE_SIZE)
        g_string_append_len(remote->line, bytes, (gssize)size);
    /* A wait in a queue may be of any length. */
    if (remote->has_begun && !remote->is_stopping && !remote->fell_silent)
        wait_at_most(remote, REMOTE_SILENCE_SECONDS);
}

/* A file that held a secret is kept among the worker's workspaces, which may be on a disk of its own. */
static void require_whole_change(struct execution *execution) {
    const struct change *change = job_is_attempt(execution->job) ? execution->job->attempt->change : NULL;
    const char *blobs = change ? execution->host->project->blobs : NULL;
    for (size_t i = 0; change && i < 2 * change->edits.count; i++) {
        const struct edit *edit = &change->edits.items[i / 2];
        const struct version *version = i % 2 ? &edit->before : &edit->after;
        g_autoptr(GBytes) kept = NULL;
        if (!blob_is_at_hand(blobs, version) && !(kept = blob_load(blobs, &version->digest, NULL)))
            execution_fail(execution, ERROR_SPAWN_FAILED,
                           "its edit of %s cannot be brought here, as that file holds a secret" HINT
                           "give both sides one XDG_STATE_HOME, or resume without the launcher",
                           edit->path);
    }
}

/* False if there is no record, or if it speaks of events that never came. */
static bool take_result(struct remote_job *remote) {
    struct execution *execution = remote->execution;
    g_autoptr(GBytes) bytes = files_map(remote->record);
    g_autoptr(json_t) result =
        bytes ? json_parse(files_subject(bytes).bytes, g_bytes_get_size(bytes), NULL) : NULL;
    unlink(remote->record);
    int code = text_index(error_names, json_text(result, "code")),
        cause = text_index(provider_fault_names, json_text(result, "cause"));
    if (result && !remote->has_begun)
        remote->refusal = "the attempt ran, but nothing that it printed came back" HINT
                          "the launcher must pass stdout on, unchanged";
    if (code < 0 || json_count(result, "events") != remote->seqs->len ||
        (code == ERROR_ABORTED && !remote->is_stopping))
        return false;
    if (!code)
        require_whole_change(execution);
    else
        execution_fail(execution, code, "%s", code == ERROR_ABORTED ? execution->stop_reason : json_text(result, "message") ?: "");
    execution_blame_provider(execution, MAX(cause, 0));
    execution->passed_at_baseline = json_flag(result, "satisfied");
    execution->result.failure = digest_from_hex(json_text(result, "failure"));
    return true;
}

static char *describe_loss(const struct remote_job *remote, const struct process_result *result) {
    g_autofree char *how = process_describe(result, &remote->launch), *said = launchers_words(remote);
    return g_strdup_printf("%s: %s%s%s%s", provider_fault_phrase(PROVIDER_LOST),
                           remote->fell_silent ? "it fell silent" : "the launcher ",
                           remote->fell_silent ? "" : how, *said ? ": " : "", said);
}

static void note_refusal(struct remote_job *remote) {
    struct execution *execution = remote->execution;
    g_autofree char *said = remote->has_begun ? NULL : launchers_words(remote);
    if (said && launcher_refused(execution->host->plan->fleet.launcher, said))
        remote->refusal =
            arena_take(execution->arena,
                       g_strdup_printf("the launcher refuses it: %s" HINT
                                       "mend the node's `resources` or the fleet's `launcher`, then resume",
                                       said));
}

static void finish(struct execution *execution) {
    if (job_has_workspace(execution->job))
        rwlock_leave(checkouts_tree_lock(execution->host->checkouts));
    execution_continue(execution);
}

static void set_out(void *data);

static void on_end(void *data, const struct process_result *result) {
    struct remote_job *remote = data;
    struct execution *execution = remote->execution;
    execution_end_process(execution);
    descriptor_close(&remote->input);
    g_clear_handle_id(&remote->sender, g_source_remove);
    g_clear_handle_id(&remote->timer, g_source_remove);
    note_refusal(remote);
    g_autofree char *loss = take_result(remote) ? NULL : describe_loss(remote, result);
    execution->host->remote->may_have_left_jobs |= loss != NULL;
    if (loss && execution->stop_reason) {
        execution_fail(execution, ERROR_ABORTED, "%s", execution->stop_reason);
    } else if (loss && remote->refusal && job_is_attempt(execution->job)) {
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", remote->refusal);
    } else if (loss && !job_is_attempt(execution->job) && remote->tries < RECHECK_TRIES) {
        set_out(remote); /* a recheck has no record of its own to be tried again from */
        return;
    } else if (loss && !job_is_attempt(execution->job)) {
        GError *error = NULL;
        fail(&error, "cannot check '%s' again: %s", execution->node->id, remote->refusal ?: loss);
        execution_fault(execution, error);
    } else if (loss) {
        execution_fail(execution, execution->node->prompt ? ERROR_AGENT_ERROR : ERROR_SPAWN_FAILED, "%s",
                       loss);
        execution_blame_provider(execution, PROVIDER_LOST);
    }
    finish(execution);
}

static bool start_launcher(struct remote_job *remote, GError **error) {
    struct execution *execution = remote->execution;
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    g_auto(Descriptor) theirs = ends[0];
    g_autofree char *input = g_strdup_printf("/proc/self/fd/%d", theirs);
    g_autoptr(Invocation) invocation = launcher_invocation(execution->host->plan->fleet.launcher,
                                                           execution->node, execution->host->folder->id);
    remote->input = ends[1];
    remote->launch = (struct launch){
        .invocation = invocation, .input = input, .on_output = on_output, .on_end = on_end, .data = remote};
    if (g_unix_set_fd_nonblocking(remote->input, true, error) &&
        execution_start_process(execution, &remote->launch, (struct access){0}, error)) {
        remote->sender = g_unix_fd_add(remote->input, G_IO_OUT, send_more, remote);
        remote->timer = g_timeout_add(QUIET_WAIT_SECONDS * 1000, tell_of_wait, remote);
        return true;
    }
    descriptor_close(&remote->input);
    g_prefix_error(error, "the fleet's launcher: ");
    return false;
}

static void set_out(void *data) {
    struct remote_job *remote = data;
    struct execution *execution = remote->execution;
    const struct job_host *host = execution->host;
    /* A name of its own, since an attempt that was given up for lost may yet write its record. */
    g_autofree char *name = g_uuid_string_random();
    remote->record =
        arena_take(execution->arena, g_build_filename(host->folder->path, "results", name, NULL));
    remote->tries++;
    remote->sent = remote->has_begun = remote->fell_silent = false;
    remote->base = host->recorder->state->seq;
    g_array_set_size(remote->seqs, 0);
    g_string_truncate(remote->line, 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) job = execution->stop_reason
                                ? NULL
                                : request_describe(host->remote->index, execution, remote->record, &error);
    if (job) {
        json_put(g_string_truncate(remote->unsent, 0), NULL, job);
        g_string_append_c(remote->unsent, '\n');
    }
    if (job && start_launcher(remote, &error))
        return;
    execution_fail(execution, error ? ERROR_SPAWN_FAILED : ERROR_ABORTED, "%s",
                   error ? error->message : execution->stop_reason);
    finish(execution);
}

static void launch(struct execution *execution) {
    struct arena *arena = execution->arena;
    struct remote_job *remote = ARENA_NEW(arena, struct remote_job, 1);
    *remote = (struct remote_job){
        .execution = execution,
        .unsent = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .line = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .errors = arena_adopt(arena, g_string_new(NULL), text_free_string),
        .seqs = arena_adopt(arena, g_array_new(false, false, sizeof(gint64)), (GDestroyNotify)g_array_unref)};
    /* We cannot tell when the worker's checks need a steady tree, so it stays steady throughout. */
    execution_on_stop(execution, ask_to_stop, remote);
    if (job_has_workspace(execution->job))
        rwlock_enter(checkouts_tree_lock(execution->host->checkouts), false, set_out, remote);
    else
        set_out(remote);
}

const struct executor remote_executor = {.delegate = launch};
