/* Prepares a command to run in a workspace: it is started through the sandbox's init, which is told what it
 * may touch. */
#include "runner/sandbox/backend.h"

#include "runner/sandbox/editable.h"
#include "runner/sandbox/init.h"
#include "runner/sandbox/rules.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

#define START_FAILURE "start-failure"

/* Under a copy that is not in place, the project's own path would be refused, or worse, would reach the old
 * code. NULL if unchanged. */
static char *relocate(const struct workspace *workspace, const char *text) {
    g_autoptr(GBytes) moved =
        workspace->mentions
            ? mentions_rewrite(workspace->mentions, (struct subject){.bytes = text, .size = strlen(text)})
            : NULL;
    return moved ? g_strndup(files_subject(moved).bytes, files_subject(moved).size) : NULL;
}

char *workspace_path(const struct workspace *workspace, const char *path) {
    return relocate(workspace, path) ?: g_strdup(path);
}

static void relocate_all(const struct workspace *workspace, GPtrArray *texts) {
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *old = texts->pdata[i];
        texts->pdata[i] = relocate(workspace, old) ?: g_steal_pointer(&old);
    }
}

/* The loader's variables are meant for the command, and could stop the sandbox's init itself from starting.
 */
static void defer_loader_variables(struct invocation *invocation) {
    for (const char *const *name = sandbox_init_deferred_variables; *name; name++) {
        g_autofree char *value = g_strdup(invocation_get(invocation, *name)),
                        *deferred = g_strconcat(INIT_DEFERRED, *name, NULL);
        if (value) {
            invocation_set(invocation, deferred, value);
            invocation_set(invocation, *name, g_getenv(*name) ?: "");
        }
    }
}

/* A hook inherits these. git finds the workspace's repository without them, and with them it would take every
 * other for that one too, such as a submodule or one that a test makes. `git commit -a` has an index of its
 * own. */
static bool names_users_repository(void *project, const char *name, const char *value) {
    static const char *const names[] = {"GIT_DIR",    "GIT_WORK_TREE",          "GIT_COMMON_DIR",
                                        "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE", NULL};
    return ((const struct project *)project)->git_dir &&
           (text_index(names, name) >= 0 ||
            (g_str_equal(name, "GIT_INDEX_FILE") && g_str_has_suffix(value, "/index")));
}

void workspace_enter(const struct workspace *workspace, struct invocation *invocation, struct access access) {
    invocation_filter(invocation, names_users_repository, workspace->project);
    for (char *const *entry = invocation->inherited; workspace->mentions && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        g_autofree char *moved = relocate(workspace, *entry),
                        *value = moved ? g_strdup(invocation_get(invocation, name)) : NULL;
        if (value)
            invocation_set(invocation, name, value);
    }
    relocate_all(workspace, invocation->env);
    relocate_all(workspace, invocation->argv);
    editable_enter(workspace, invocation);
    invocation_set(invocation, "TMPDIR", workspace->temporary);
    defer_loader_variables(invocation);

    GPtrArray *words = g_ptr_array_new_null_terminated(64, g_free, true);
    g_autofree char *dir = relocate(workspace, invocation->dir);
    g_ptr_array_add(words, g_strdup("/proc/self/exe"));
    g_ptr_array_add(words, g_strdup(INIT_COMMAND));
    g_ptr_array_add(words, g_strconcat(INIT_FAILURE "=", workspace->slot_path, "/" START_FAILURE, NULL));
    if (workspace->user_namespace >= 0)
        g_ptr_array_add(words,
                        g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), workspace->user_namespace));
    if (workspace->mounts >= 0)
        g_ptr_array_add(words, g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), workspace->mounts));
    if (access.network)
        g_ptr_array_add(words, g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), access.network));
    rules_add_option(words, INIT_DIR, dir ?: invocation->dir);
    if (workspace->user_namespace >= 0)
        rules_add_option(words, INIT_RENAMES, "served");
    const struct sandbox *sandbox = workspace->sandbox;
    if (!sandbox->no_namespace)
        rules_add_option(words, INIT_ISOLATE, sandbox->no_own_processes ? "mounts" : INIT_PROCESSES);
    if (!sandbox->no_namespace || !sandbox->no_landlock)
        rules_add(words, workspace, invocation, access);
    g_ptr_array_add(words, g_strdup("--"));
    invocation->wrapping = words->len;
    for (guint i = 0; i < invocation->argv->len; i++)
        g_ptr_array_add(words, g_steal_pointer(&invocation->argv->pdata[i]));
    g_ptr_array_unref(invocation->argv);
    invocation->argv = words;
    g_free(invocation->dir);
    invocation->dir = g_strdup("/");
}

char *workspace_start_failure(const struct workspace *workspace) {
    g_autofree char *path = g_build_filename(workspace->slot_path, START_FAILURE, NULL), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    unlink(path);
    return text && *text ? g_steal_pointer(&text) : NULL;
}

static void enter_for_git(const void *workspace, struct invocation *invocation) {
    workspace_enter(workspace, invocation, (struct access){.is_ours = true});
}

struct git workspace_git(const struct workspace *workspace, const char *dir) {
    return (struct git){.dir = dir, .git_dir = ".git", .enter = enter_for_git, .workspace = workspace};
}
