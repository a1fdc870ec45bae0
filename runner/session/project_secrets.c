#include "runner/session/project_secrets.h"

#include "runner/store/files.h"
#include "runner/tree/git.h"
#include "spec/plan/scope.h"
#include "spec/text/dotenv.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

/* With the folders between it and the project's root, where dotenv libraries look too. */
static void add_folder(GHashTable *folders, const struct plan *plan, const char *folder) {
    char *own = g_strdup(folder);
    while (g_hash_table_add(folders, own) && path_within(plan->project, own))
        own = g_path_get_dirname(own);
}

static GHashTable *folders_of(const struct plan *plan) {
    GHashTable *folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_folder(folders, plan, plan->project);
    for (guint i = 0; i < plan->parts->len; i++) {
        const struct unit *unit = plan->parts->pdata[i];
        add_folder(folders, plan, unit->folder);
        add_folder(folders, plan, unit->dir);
    }
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        if (!node->dir)
            continue;
        struct scope scope = scope_of(plan, node);
        g_autofree char *dir = scope_text(&scope, node->dir, NULL);
        g_autofree char *folder =
            dir && !scope.resolver.deferred ? g_canonicalize_filename(dir, node->unit->dir) : NULL;
        if (folder)
            add_folder(folders, plan, folder);
    }
    return folders;
}

/* Git need not be asked which it ignores: the values of one that it tracks are found in a tracked file. */
static void add_env_files(struct secrets *secrets, const struct plan *plan, const char *folder) {
    g_autoptr(DIR) listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = files_next(listing));) {
        g_autofree char *path =
            dotenv_is_file_name(entry->d_name) ? path_resolve(entry->d_name, folder) : NULL;
        /* .env may be a virtual environment, or a password manager's pipe. */
        g_autoptr(GBytes) file =
            path && plan_may_reach(plan, path) && g_file_test(path, G_FILE_TEST_IS_REGULAR)
                ? text_read_file(path, NULL)
                : NULL;
        if (file)
            secrets_add_env_file(secrets, file);
    }
}

/* Searches the index, since a secret that a command has spilt into a file is no less one on a resume. The
 * plan's own files have been judged already. A partial clone must not fetch for this. */
static GBytes *find_in_tracked_files(const struct plan *plan, GBytes *lines) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "-c", "protocol.allow=never", "grep", "--cached", "--no-color", "-FIho",
                            "-f", "-", "--", NULL);
    for (guint i = 0; i < plan->sources->len; i++) {
        const char *path = path_within(plan->project, ((const struct source *)plan->sources->pdata[i])->path);
        g_autofree char *exclusion = path ? g_strconcat(":(exclude,literal)", path, NULL) : NULL;
        if (exclusion)
            g_strv_builder_add(builder, exclusion);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return git_call(&(struct git){.dir = plan->project, .git_dir = ".git"},
                    (struct git_call){(const char *const *)words, lines, 1, NULL}, NULL);
}

struct mask *project_secrets_mask(const struct plan *plan) {
    g_autoptr(Secrets) secrets = secrets_new(plan);
    secrets_add_plan(secrets);
    g_autoptr(GHashTable) folders = folders_of(plan);
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (const char *folder; g_hash_table_iter_next(&each, (void **)&folder, NULL);)
        add_env_files(secrets, plan, folder);
    g_autoptr(GBytes) lines = secrets_guessed_lines(secrets);
    g_autofree char *git_dir = g_build_filename(plan->project, ".git", NULL);
    g_autoptr(GBytes) found =
        g_bytes_get_size(lines) && access(git_dir, F_OK) == 0 ? find_in_tracked_files(plan, lines) : NULL;
    if (found)
        secrets_drop_guesses(secrets, files_subject(found));
    return secrets_to_mask(secrets);
}
