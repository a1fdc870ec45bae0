#include "runner/session/answers.h"

#include "runner/store/files.h"
#include "runner/store/inbox.h"
#include "runner/store/runs.h"
#include "runner/tree/git.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

enum { MAX_NODES_LISTED = 20, LONGEST_NAME = 200 };

static char *name_person(const char *root) {
    g_autofree char *email =
        git_line(&(struct git){.dir = root, .git_dir = ".git"},
                 (struct git_call){.words = GIT_WORDS("config", "--get", "user.email")}, NULL);
    g_autofree char *name =
        email ? g_strdup_printf("%s <%s>", g_get_user_name(), email) : g_strdup(g_get_user_name());
    return text_one_line(name, LONGEST_NAME);
}

char *answers_leave(const struct run_folder *folder, const struct node_state *node, bool approves,
                    const char *comment, GError **error) {
    g_autofree char *person = name_person(folder->root),
                    *text = comment ? g_utf8_make_valid(comment, -1) : NULL;
    return inbox_leave(
        folder,
        &(struct event){.type = EVENT_APPROVAL_ANSWERED,
                        .node = node->id,
                        .approval_answered = {node->approval.subject,
                                              approves ? STATUS_PASSED : STATUS_FAILED, person, text}},
        error);
}

static pid_t parent_of(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *status = NULL;
    const char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nPPid:") : NULL;
    return line ? (pid_t)g_ascii_strtoll(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* A runner adopts the orphans of its nodes, so clearing the variable and forking is no way out. */
bool answers_come_from_a_run(const char *root) {
    g_autoptr(GPtrArray) runs = runs_newest_or_live(root, 0);
    for (guint i = 0; i < runs->len; i++) {
        const struct run_folder *folder = runs->pdata[i];
        pid_t runner = store_runner(folder), ancestor = getppid();
        while (ancestor > 0 && ancestor != runner)
            ancestor = parent_of(ancestor);
        if (ancestor > 0)
            return true;
    }
    const char *id = g_getenv("FLEETRUN_RUN");
    g_autoptr(RunFolder) named = id && store_is_id(id) ? store_run(root, id) : NULL;
    return named && store_has_begun(named);
}

GBytes *answers_read_patch(const struct run_folder *folder, const struct node_state *node) {
    if (!node->attempt || !node->attempt->change || !change_touches_sources(node->attempt->change))
        return NULL;
    g_autofree char *path = store_attempt_file(folder, "patches", node->id, node->attempt->index, "patch");
    return files_read(path);
}

void answers_list_commands(GString *out, const struct run_state *state, const char *run) {
    int count = 0;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (!state_awaits_answer(node) || count++ >= MAX_NODES_LISTED)
            continue;
        g_autofree char *quoted = g_shell_quote(node->id);
        const char *id = strspn(node->id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./") == strlen(node->id)
                             ? node->id
                             : quoted;
        if (node->is_agent)
            g_string_append_printf(out, "to look:    fleetrun diff %s %s\n", run, id);
        g_string_append_printf(
            out, "to approve: fleetrun approve %s %s\nto reject:  fleetrun reject %s %s -m 'why'\n", run, id,
            run, id);
    }
    if (count > MAX_NODES_LISTED)
        g_string_append_printf(out, "and so for %d more; see fleetrun show %s\n", count - MAX_NODES_LISTED,
                               run);
}
