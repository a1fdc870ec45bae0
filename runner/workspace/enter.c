/* Prepares a command to run in a view: it is started through the keeper, which is told what it may touch. */
#include "runner/workspace/backend.h"

#include "runner/workspace/keeper.h"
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

static char *relocate(const struct view *view, const char *text) {
    char *moved = NULL;
    for (int i = 0; *view->prefix && i < view->site->n_parts; i++) {
        g_autofree char *so_far = moved;
        moved = relocate_part(view->prefix, view->site->parts[i], so_far ?: text) ?: g_steal_pointer(&so_far);
    }
    return moved;
}

char *view_path(const struct view *view, const char *path) {
    return relocate(view, path) ?: g_strdup(path);
}

static void relocate_all(const struct view *view, GPtrArray *texts) {
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *old = texts->pdata[i];
        texts->pdata[i] = relocate(view, old) ?: g_steal_pointer(&old);
    }
}

static void add_option(GPtrArray *options, const char *name, const char *prefix, const char *path) {
    g_ptr_array_add(options, g_strconcat(name, "=", prefix, path, NULL));
}

static void allow_caches(GPtrArray *options, const struct view *view, struct invocation *invocation) {
    g_autofree char *home = g_strconcat(invocation_get(invocation, "HOME") ?: g_get_home_dir(), "/", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tool_caches); i++)
        add_option(options, KEEPER_WRITE, home, tool_caches[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(cache_variables); i++)
        if (invocation_get(invocation, cache_variables[i]))
            add_option(options, KEEPER_WRITE, "", invocation_get(invocation, cache_variables[i]));
    /* A tool could not create its cache in a home folder that it may not write. */
    const char *const missing[][2] = {{".cache", "XDG_CACHE_HOME"}, {".npm", "npm_config_cache"}};
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++) {
        g_autofree char *usual = g_strconcat(home, missing[i][0], NULL),
                        *instead = g_build_filename(view->temporary, missing[i][0], NULL);
        if (!invocation_get(invocation, missing[i][1]) && mkdir(usual, 0700) != 0 && errno != EEXIST)
            invocation_set(invocation, missing[i][1], instead);
    }
}

static void describe_access(GPtrArray *options, const struct view *view, const char *const *writable) {
    const struct site *site = view->site;
    for (size_t i = 0; i < G_N_ELEMENTS(shared_folders); i++)
        add_option(options, KEEPER_WRITE, "", shared_folders[i]);
    add_option(options, KEEPER_WRITE, "", site->temporary);
    for (int i = 0; i < site->writable.count; i++)
        add_option(options, KEEPER_WRITE, "", site->writable.items[i]);
    for (; writable && *writable; writable++)
        add_option(options, KEEPER_WRITE, "", *writable);
    add_option(options, KEEPER_OWN, "", view->temporary);
    for (int i = 0; i < site->n_parts; i++)
        add_option(options, KEEPER_OWN, view->prefix, site->parts[i]);
    if (!*view->prefix)
        return;
    for (int i = 0; i < site->n_parts; i++)
        add_option(options, KEEPER_DENY, "", site->parts[i]);
    add_option(options, KEEPER_DENY, "", site->scratch_base);
    add_option(options, KEEPER_DENY, "", site->store);
    for (guint i = 0; i < view->readable->len; i++)
        add_option(options, KEEPER_READ, "", view->readable->pdata[i]);
}

/* The loader's variables are meant for the command, and could stop the keeper itself from starting. */
static void defer_loader_variables(struct invocation *invocation) {
    for (const char *const *name = keeper_deferred_variables; *name; name++) {
        g_autofree char *value = g_strdup(invocation_get(invocation, *name)),
                        *deferred = g_strconcat(KEEPER_DEFERRED, *name, NULL);
        if (value) {
            invocation_set(invocation, deferred, value);
            invocation_set(invocation, *name, g_getenv(*name) ?: "");
        }
    }
}

/* A hook inherits these. git finds the view's repository without them, and with them it would take every
 * other for that one too, such as a submodule or one that a test makes. `git commit -a` has an index of its
 * own. */
static bool names_users_repository(void *site, const char *name, const char *value) {
    static const char *const names[] = {"GIT_DIR",    "GIT_WORK_TREE",          "GIT_COMMON_DIR",
                                        "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE", NULL};
    return ((const struct site *)site)->git_dir &&
           (text_index(names, name) >= 0 ||
            (g_str_equal(name, "GIT_INDEX_FILE") && g_str_has_suffix(value, "/index")));
}

void view_enter(const struct view *view, struct invocation *invocation, const char *const *writable) {
    invocation_filter(invocation, names_users_repository, view->site);
    for (char *const *entry = invocation->inherited; *view->prefix && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        g_autofree char *moved = relocate(view, *entry),
                        *value = moved ? g_strdup(invocation_get(invocation, name)) : NULL;
        if (value)
            invocation_set(invocation, name, value);
    }
    relocate_all(view, invocation->env);
    relocate_all(view, invocation->argv);
    invocation_set(invocation, "TMPDIR", view->temporary);
    defer_loader_variables(invocation);

    GPtrArray *words = g_ptr_array_new_null_terminated(64, g_free, true);
    g_autofree char *dir = relocate(view, invocation->dir);
    g_ptr_array_add(words, g_strdup("/proc/self/exe"));
    g_ptr_array_add(words, g_strdup(KEEPER_COMMAND));
    add_option(words, KEEPER_FAILURE, view->slot_path, "/" START_FAILURE);
    if (view->user_namespace >= 0)
        g_ptr_array_add(words,
                        g_strdup_printf(KEEPER_JOIN "=/proc/%d/fd/%d", getpid(), view->user_namespace));
    if (view->mounts >= 0)
        g_ptr_array_add(words, g_strdup_printf(KEEPER_JOIN "=/proc/%d/fd/%d", getpid(), view->mounts));
    add_option(words, KEEPER_DIR, "", dir ?: invocation->dir);
    if (!view->site->no_landlock) {
        describe_access(words, view, writable);
        allow_caches(words, view, invocation);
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

char *view_start_failure(const struct view *view) {
    g_autofree char *path = g_build_filename(view->slot_path, START_FAILURE, NULL), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    unlink(path);
    return text && *text ? g_steal_pointer(&text) : NULL;
}
