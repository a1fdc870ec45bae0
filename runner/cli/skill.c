/* `fleetrun skill install`: puts SKILL.md where AI clients look for skills. */
#include "runner/cli/cli.h"

#include "runner/store/files.h"
#include "spec/text/embed.h"
#include "spec/text/path.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

EMBED(skill_text, "runner/cli/SKILL.md");

static const struct client {
    const char *name;
    const char *variable;          /* that moves the user's folder, or NULL */
    const char *folder, *reads_in; /* its own; and the one for a project's skills */
} clients[] = {
    {"agents", NULL, ".agents", ".agents"}, /* first, as it serves where no client is found */
    {"claude", "CLAUDE_CONFIG_DIR", ".claude", ".claude"},
    {"codex", "CODEX_HOME", ".codex", ".agents"},
    {"cursor", NULL, ".cursor", ".cursor"},
    {"gemini", NULL, ".gemini", ".gemini"},
};

/* In these, `project` is NULL for the user's scope. */
static char *own_folder(const struct client *client, const char *project) {
    const char *moved = client->variable && !project ? g_getenv(client->variable) : NULL;
    return moved && *moved ? g_strdup(moved)
                           : g_build_filename(project ?: g_get_home_dir(), client->folder, NULL);
}

/* Two clients may share a folder, by name or through a link. */
static void add_target(GPtrArray *targets, const struct client *client, const char *project) {
    g_autofree char *folder =
        project ? g_build_filename(project, client->reads_in, NULL) : own_folder(client, NULL);
    g_autofree char *named = g_build_filename(folder, "skills", "fleetrun", "SKILL.md", NULL);
    g_autofree char *path = path_resolve_folder(named, NULL);
    if (!g_ptr_array_find_with_equal_func(targets, path, g_str_equal, NULL))
        g_ptr_array_add(targets, g_steal_pointer(&path));
}

static bool add_targets(GPtrArray *targets, const char *name, const char *project) {
    bool found = false, is_auto = g_str_equal(name, "auto");
    for (const struct client *client = clients; client < clients + G_N_ELEMENTS(clients); client++) {
        g_autofree char *folder = own_folder(client, project);
        if (g_str_equal(name, client->name) || g_str_equal(name, "all") ||
            (is_auto && g_file_test(folder, G_FILE_TEST_IS_DIR))) {
            add_target(targets, client, project);
            found = true;
        }
    }
    if (!found && is_auto)
        add_target(targets, clients, project);
    return found || is_auto ||
           !cli_fail(EXIT_USAGE,
                     "unknown client '%s'" HINT
                     "use one of: auto, all, agents, claude, codex, cursor, gemini",
                     name);
}

static bool is_current(const char *path) {
    g_autofree char *text = NULL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && g_file_get_contents(path, &text, NULL, NULL) &&
           g_str_equal(text, skill_text);
}

static bool may_write(const char *path, bool force) {
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return !cli_fail(EXIT_FAILED, "%s is a folder" HINT "move it away", path);
    if (exists && !force)
        return !cli_fail(EXIT_FAILED, "%s is there already, and differs" HINT "pass --force to replace it",
                         path);
    g_autofree char *folder = g_path_get_dirname(path);
    while (lstat(folder, &status) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        g_autofree char *missing = folder;
        folder = g_path_get_dirname(missing);
    }
    return (g_file_test(folder, G_FILE_TEST_IS_DIR) && access(folder, W_OK | X_OK) == 0) ||
           !cli_fail(EXIT_FAILED,
                     "%s is no folder that can be written" HINT "move it away, or name another --client",
                     folder);
}

static int install(const GPtrArray *targets, bool force) {
    bool clear = true;
    for (guint i = 0; i < targets->len; i++)
        clear &= is_current(targets->pdata[i]) || may_write(targets->pdata[i], force);
    if (!clear)
        return cli_fail(EXIT_FAILED, "nothing was written");
    for (guint i = 0; i < targets->len; i++) {
        const char *path = targets->pdata[i];
        g_autoptr(GError) error = NULL;
        bool current = is_current(path);
        if (!current &&
            !(files_make_parent(path, &error) && g_file_set_contents(path, skill_text, -1, &error)))
            return cli_fail(EXIT_FAULT, "%s", error->message);
        printf("%s %s\n", current ? "up to date:" : "wrote", path);
    }
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}

int command_skill(int argc, char **argv) {
    g_auto(GStrv) names = NULL;
    g_autofree char *scope = NULL;
    gboolean force = false;
    const GOptionEntry entries[] = {
        {"client", 0, 0, G_OPTION_ARG_STRING_ARRAY, &names,
         "agents, claude, codex, cursor, gemini or all; may be repeated (default: those found)", "NAME"},
        {"scope", 0, 0, G_OPTION_ARG_STRING, &scope, "Install for the user (default) or the project",
         "user|project"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace a SKILL.md that differs", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!cli_parse(&argc, &argv, entries,
                   (struct usage_text){
                       "install", "Installs a skill that tells an AI client how to use fleetrun.", 1, 1}))
        return EXIT_USAGE;
    if (!g_str_equal(argv[1], "install"))
        return cli_fail(EXIT_USAGE, "unknown action '%s'" HINT "use fleetrun skill install", argv[1]);
    bool for_project = g_strcmp0(scope, "project") == 0;
    if (scope && !for_project && !g_str_equal(scope, "user"))
        return cli_fail(EXIT_USAGE, "unknown scope '%s'" HINT "use user or project", scope);
    g_autofree char *here = path_resolve(".", NULL), *project = for_project ? project_root(here) : NULL;
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < (names ? g_strv_length(names) : 1); i++)
        if (!add_targets(targets, names ? names[i] : "auto", project))
            return EXIT_USAGE;
    return install(targets, force);
}
