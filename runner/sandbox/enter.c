/* Prepares a command to run in a workspace: it is started through the sandbox's init, which is told what it
 * may touch. */
#include "runner/sandbox/backend.h"

#include "runner/sandbox/init.h"
#include "spec/text/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_FAILURE "start-failure"

static const char *const shared_folders[] = {"/dev", "/tmp", "/var/tmp"};

/* Where build tools keep downloads. Their folders of programs and settings are left out on purpose. */
static const char *const tool_caches[] = {
    ".cache",
    ".npm",
    ".yarn/berry",
    ".local/share/pnpm/store",
    ".bun/install/cache",
    ".cargo/registry",
    ".cargo/git",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/.global-cache",
    "go/pkg",
    ".m2/repository",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/wrapper",
    ".ivy2",
    ".ccache",
    ".nuget/packages",
};
static const char *const cache_variables[] = {"XDG_CACHE_HOME", "CCACHE_DIR",       "GOCACHE",
                                              "GOMODCACHE",     "npm_config_cache", "PIP_CACHE_DIR",
                                              "UV_CACHE_DIR"};

static bool is_name_character(char c) {
    return g_ascii_isalnum(c) || (c && strchr("._-+", c)) || c & 0x80;
}

/* Under a copy, the project's own path would be refused, or worse, would reach the old code. NULL if
 * unchanged. */
static char *relocate_part(const char *prefix, const char *part, const char *text) {
    const char *done = text;
    GString *out = NULL;
    for (const char *found = text; (found = strstr(found, part)); found++) {
        bool after_option = found == text + 2 && *text == '-'; /* -I/path */
        if ((found > text && is_name_character(found[-1]) && !after_option) ||
            is_name_character(found[strlen(part)]))
            continue;
        out = g_string_append(g_string_append_len(out ?: g_string_new(NULL), done, found - done), prefix);
        done = found;
    }
    return out ? g_string_free(g_string_append(out, done), false) : NULL;
}

static char *relocate(const struct workspace *workspace, const char *text) {
    char *moved = NULL;
    for (int i = 0; *workspace->prefix && i < workspace->sandbox->n_parts; i++) {
        g_autofree char *so_far = moved;
        moved = relocate_part(workspace->prefix, workspace->sandbox->parts[i], so_far ?: text)
                    ?: g_steal_pointer(&so_far);
    }
    return moved;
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

static void add_option(GPtrArray *options, const char *name, const char *prefix, const char *path) {
    g_ptr_array_add(options, g_strconcat(name, "=", prefix, path, NULL));
}

static void allow_caches(GPtrArray *options, const struct workspace *workspace,
                         struct invocation *invocation) {
    g_autofree char *home = g_strconcat(invocation_get(invocation, "HOME") ?: g_get_home_dir(), "/", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tool_caches); i++)
        add_option(options, INIT_WRITE, home, tool_caches[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(cache_variables); i++)
        if (invocation_get(invocation, cache_variables[i]))
            add_option(options, INIT_WRITE, "", invocation_get(invocation, cache_variables[i]));
    /* A tool could not create its cache in a home folder that it may not write. */
    const char *const missing[][2] = {{".cache", "XDG_CACHE_HOME"}, {".npm", "npm_config_cache"}};
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++) {
        g_autofree char *usual = g_strconcat(home, missing[i][0], NULL),
                        *instead = g_build_filename(workspace->temporary, missing[i][0], NULL);
        if (!invocation_get(invocation, missing[i][1]) && mkdir(usual, 0700) != 0 && errno != EEXIST)
            invocation_set(invocation, missing[i][1], instead);
    }
}

static void describe_access(GPtrArray *options, const struct workspace *workspace,
                            const char *const *writable) {
    const struct project *project = workspace->project;
    for (size_t i = 0; i < G_N_ELEMENTS(shared_folders); i++)
        add_option(options, INIT_WRITE, "", shared_folders[i]);
    add_option(options, INIT_WRITE, "", project->temporary);
    for (int i = 0; i < workspace->sandbox->writable.count; i++)
        add_option(options, INIT_WRITE, "", workspace->sandbox->writable.items[i]);
    for (; writable && *writable; writable++)
        add_option(options, INIT_WRITE, "", *writable);
    add_option(options, INIT_OWN, "", workspace->temporary);
    for (int i = 0; i < workspace->sandbox->n_parts; i++)
        add_option(options, INIT_OWN, workspace->prefix, workspace->sandbox->parts[i]);
    if (!*workspace->prefix)
        return;
    for (int i = 0; i < workspace->sandbox->n_parts; i++)
        add_option(options, INIT_DENY, "", workspace->sandbox->parts[i]);
    add_option(options, INIT_DENY, "", project->scratch_base);
    add_option(options, INIT_DENY, "", project->store);
    for (guint i = 0; i < workspace->readable->len; i++)
        add_option(options, INIT_READ, "", workspace->readable->pdata[i]);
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
    for (char *const *entry = invocation->inherited; *workspace->prefix && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        g_autofree char *moved = relocate(workspace, *entry),
                        *value = moved ? g_strdup(invocation_get(invocation, name)) : NULL;
        if (value)
            invocation_set(invocation, name, value);
    }
    relocate_all(workspace, invocation->env);
    relocate_all(workspace, invocation->argv);
    invocation_set(invocation, "TMPDIR", workspace->temporary);
    defer_loader_variables(invocation);

    GPtrArray *words = g_ptr_array_new_null_terminated(64, g_free, true);
    g_autofree char *dir = relocate(workspace, invocation->dir);
    g_ptr_array_add(words, g_strdup("/proc/self/exe"));
    g_ptr_array_add(words, g_strdup(INIT_COMMAND));
    add_option(words, INIT_FAILURE, workspace->slot_path, "/" START_FAILURE);
    if (workspace->user_namespace >= 0)
        g_ptr_array_add(words,
                        g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), workspace->user_namespace));
    if (workspace->mounts >= 0)
        g_ptr_array_add(words, g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), workspace->mounts));
    if (access.network)
        g_ptr_array_add(words, g_strdup_printf(INIT_JOIN "=/proc/%d/fd/%d", getpid(), access.network));
    add_option(words, INIT_DIR, "", dir ?: invocation->dir);
    if (!workspace->sandbox->no_landlock) {
        describe_access(words, workspace, access.writable);
        allow_caches(words, workspace, invocation);
    }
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
