/* `fleetrun approve` and `fleetrun reject`: a person's answer to an `approval` check. */
#include "runner/cli/cli.h"
#include "runner/session/answers.h"
#include "runner/session/lookup.h"
#include "runner/session/session.h"
#include "runner/store/inbox.h"

#include <unistd.h>

#define PATIENCE G_TIME_SPAN_MINUTE

static bool record_ourselves(const struct run_folder *folder, GError **error) {
    g_autoptr(Recorder) recorder = recorder_open(folder->journal, JOURNAL_APPEND, error);
    if (!recorder)
        return false;
    bool has_ended = recorder->state->status != STATUS_RUNNING;
    return !inbox_take(folder, recorder) ||
           (recorder_commit(recorder, error) && (!has_ended || session_archive(folder, recorder, error)));
}

/* Sets *is_live if a runner took the answer. */
static bool hand_over(struct run_folder *folder, const char *path, bool *is_live, GError **error) {
    for (gint64 until = g_get_monotonic_time() + PATIENCE; access(path, F_OK) == 0;
         g_usleep(10 * G_TIME_SPAN_MILLISECOND)) {
        *is_live = store_runner(folder) || !store_lock(folder, NULL);
        if (!*is_live)
            return record_ourselves(folder, error);
        if (g_get_monotonic_time() > until)
            return fail(error, "run %s has not taken the answer yet" HINT "it will once it goes on",
                        folder->id);
    }
    return true;
}

static int refuse(const struct node_state *node) {
    if (node->approval.answer)
        return cli_fail(EXIT_USAGE, "'%s' has been %s already, by %s" HINT "see fleetrun show", node->id,
                        node->approval.answer == STATUS_PASSED ? "approved" : "rejected", node->approval.by);
    return cli_fail(EXIT_USAGE,
                    "'%s' does not wait for approval: it is %s" HINT "see fleetrun show, or name another run",
                    node->id, status_names[node->status]);
}

static int answer(const char *project, char **arguments, bool approves, const char *comment) {
    g_auto(Stored) stored = {0};
    g_autofree char *root = lookup_root(project);
    if (answers_come_from_a_run(root))
        return cli_fail(EXIT_USAGE, "only a person can answer, and this was started by a run" HINT
                                    "use a terminal of your own");
    enum exit_status status =
        lookup_named(project, arguments[1] ? arguments[0] : NULL, arguments[1] ?: arguments[0], &stored);
    if (status)
        return (int)status;
    if (!stored.folder)
        return cli_fail(EXIT_USAGE, "an archive cannot be answered" HINT "name a run of the project");
    if (!state_awaits_answer(stored.node))
        return refuse(stored.node);
    g_autoptr(GError) error = NULL;
    g_autofree char *path = answers_leave(stored.folder, stored.node, approves, comment, &error);
    bool is_live = true;
    if (!path || !hand_over(stored.folder, path, &is_live, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    printf("%s %s\n", approves ? "approved" : "rejected", stored.node->id);
    if (!is_live)
        printf("to go on: fleetrun resume %s\n", stored.folder->id);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}

int command_approve(int argc, char **argv) {
    g_autofree char *project = NULL, *comment = NULL;
    const GOptionEntry entries[] = {
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &comment, "Keep this comment with the approval", "TEXT"},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "[RUN] NODE", "Approves a node that waits for a person, whether its run is under way or not.", 1, 2};
    return cli_parse(&argc, &argv, entries, usage) ? answer(project, argv + 1, true, comment) : EXIT_USAGE;
}

int command_reject(int argc, char **argv) {
    g_autofree char *project = NULL, *comment = NULL;
    const GOptionEntry entries[] = {
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &comment, "Say why; an agent is sent back with this",
         "TEXT"},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "[RUN] NODE",
        "Rejects a node that waits for a person. An agent revises its work, and a command fails.", 1, 2};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    if (!comment || !*g_strstrip(comment))
        return cli_fail(EXIT_USAGE, "a rejection needs a reason" HINT "add -m 'what should change'");
    return answer(project, argv + 1, false, comment);
}
