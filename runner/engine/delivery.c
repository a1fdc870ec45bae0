#include "runner/engine/delivery.h"

#include "runner/job/layers.h"
#include "runner/job/recording.h"
#include "runner/process/workers.h"
#include "runner/tree/commits.h"
#include "spec/plan/branch_name.h"
#include "spec/text/path.h"
#include "spec/text/slug.h"
#include "spec/text/text.h"

#include <string.h>

enum { LONGEST_SUBJECT = 72, LONGEST_TRAILER = 200, MAX_FILES_NAMED = 5 };

struct delivering {
    struct arena *arena;
    struct layering layering;
    struct commit_request request;
    const char *replaced;
    struct delivery result;
    landing_answer *answer;
    void *data;
};

static void append_subject(GString *message, const struct node_state *node) {
    const char *task = json_text(node->definition, "prompt") ?: node->id;
    task += strspn(task, " \t\r\n#");
    g_autofree char *line = g_strndup(task, strcspn(task, "\r\n"));
    if (g_utf8_strlen(line, -1) > LONGEST_SUBJECT) {
        *g_utf8_offset_to_pointer(line, LONGEST_SUBJECT - 1) = '\0';
        *(strrchr(line, ' ') ?: line + strlen(line)) = '\0';
        g_string_append(g_string_append(message, line), "…");
    } else {
        g_string_append(message, line);
    }
}

static void append_trailer(GString *message, const char *key, const char *value) {
    g_autofree char *line = text_one_line(value, LONGEST_TRAILER);
    g_string_append_printf(message, "Fleetrun-%s: %s\n", key, line);
}

static char *describe(const struct job_host *host, const struct node *node) {
    const struct node_state *state = state_node(host->recorder->state, node->id);
    struct scope scope = needs_scope(host->plan, node, host->needs);
    g_autofree char *bytes = node->commit ? scope_text(&scope, node->commit, NULL) : NULL,
                    *own = slug_escape(bytes);
    g_autoptr(GString) message = g_string_new(own ? g_strstrip(own) : NULL);
    if (!message->len)
        append_subject(message, state);
    append_trailer(g_string_append(message, "\n\n"), "Run", host->folder->id);
    append_trailer(message, "Node", node->id);
    for (const struct check_result *check = state->attempt->checks; check; check = check->next)
        if (!check->clause && !g_str_equal(check->kind, CHECK_KIND_APPROVAL))
            append_trailer(message, "Check", check->name);
    if (state->approval.answer == STATUS_PASSED)
        append_trailer(message, "Approved-By", state->approval.by);
    g_autofree char *masked = mask_text(host->recorder->mask, message->str);
    GString *printable = g_string_new(NULL);
    text_append_printable(printable, masked ?: message->str);
    return g_string_free(printable, false);
}

/* The commits of the changes that it was made on, less those that another of them has in its history. */
static void list_parents(const GPtrArray *changes, GPtrArray *parents) {
    g_autoptr(GPtrArray) tips = g_ptr_array_new();
    for (guint i = changes->len - 1; i-- > 0;) {
        const struct change *base = changes->pdata[i];
        bool is_tip = base->commit;
        for (guint j = 0; j < tips->len && is_tip; j++)
            is_tip = !change_builds_on(tips->pdata[j], base);
        if (is_tip) {
            g_ptr_array_add(tips, (void *)base);
            g_ptr_array_insert(parents, 0, (void *)base->commit);
        }
    }
}

static void deliver(void *data) {
    struct delivering *job = data;
    const struct project *project = job->layering.project;
    struct composer *composer = composer_new(project, job->arena, job->layering.origin, false);
    for (guint i = 0; i < job->layering.changes->len; i++)
        composer_add(composer, job->layering.changes->pdata[i], BLEND_BY_FORCE);
    job->request.edits = composer_edits(composer);
    g_autoptr(GError) error = NULL;
    job->result.commit = arena_take(job->arena, commits_make(project, job->request, &error));
    if (!job->result.commit ||
        !commits_set_branch(project, job->result.branch, job->result.commit, job->replaced, &error))
        job->result.refusal = arena_take(
            job->arena,
            g_strconcat(error->message,
                        HINT "its work is kept. Clear the way, or give the node another `branch`, and resume",
                        NULL));
}

static void finish(void *data) {
    struct delivering *job = data;
    job->answer(job->data, (struct core_input){INPUT_DELIVERED, .delivered = job->result}, NULL);
    arena_free(job->arena);
}

void delivery_start(const struct job_host *host, const struct action *action, landing_answer *answer,
                    void *data) {
    const struct node_state *node = state_node(host->recorder->state, action->node->id);
    struct arena *arena = arena_new();
    struct delivering *job = ARENA_NEW(arena, struct delivering, 1);
    GPtrArray *parents = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    *job = (struct delivering){.arena = arena,
                               .layering = layers_describe(host, action->changes),
                               .result.branch =
                                   arena_take(arena, branch_name_of(action->node, host->folder->id)),
                               .answer = answer,
                               .data = data};
    if (host->recording) { /* a replay makes none */
        const struct node_state *then = state_node(recording_state(host->recording), node->id);
        job->result = then && then->delivered
                          ? (struct delivery){then->delivered->branch, then->delivered->commit, NULL}
                          : (struct delivery){job->result.branch, "", NULL};
        finish(job);
        return;
    }
    list_parents(action->changes, parents);
    if (!parents->len)
        g_ptr_array_add(parents, (void *)job->layering.origin.commit);
    job->request =
        (struct commit_request){.base = job->layering.origin.commit,
                                .parents = parents,
                                .message = arena_take(arena, describe(host, action->node)),
                                .time = state_time(host->recorder->state, node->attempt->work_seq)};
    job->replaced = node->delivered && g_str_equal(node->delivered->branch, job->result.branch)
                        ? node->delivered->commit
                        : NULL;
    workers_run(deliver, finish, job);
}

static bool is_part_of_plan(const struct plan *plan, const char *path) {
    for (guint i = 0; i < plan->sources->len; i++)
        if (!g_strcmp0(path_within(plan->project, ((const struct source *)plan->sources->pdata[i])->path),
                       path))
            return true;
    return false;
}

void delivery_tell_of_uncommitted(const struct job_host *host) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) text = g_string_new("branches start from the commit that the run began on, so no "
                                           "agent or check sees your other work in ");
    struct edits edits = {0};
    int count = 0;
    commits_undo_uncommitted(host->project, json_text(host->recorder->state->request, "base"), arena, &edits,
                             NULL);
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        g_autofree char *path =
            is_part_of_plan(host->plan, edit->path) ? NULL : text_one_line(edit->path, LONGEST_TRAILER);
        if (path && count++ < MAX_FILES_NAMED)
            g_string_append(g_string_append(text, count > 1 ? ", " : ""), path);
    }
    if (count > MAX_FILES_NAMED)
        g_string_append_printf(text, " and %d more", count - MAX_FILES_NAMED);
    if (count)
        record(host->recorder, &(struct event){.type = EVENT_NOTICE, .notice.text = text->str});
}
