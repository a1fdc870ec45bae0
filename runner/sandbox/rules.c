#include "runner/sandbox/rules.h"

#include "runner/sandbox/init.h"
#include "runner/sandbox/namespace.h"
#include "runner/sandbox/places.h"
#include "runner/sandbox/relocation.h"
#include "runner/store/files.h"
#include "spec/text/path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct rules {
    GPtrArray *options;
    const struct workspace *workspace;
    const struct sandbox *sandbox;
    struct invocation *invocation;
    struct environment environment; /* of that */
    GPtrArray *allowed;             /* what it may have though it is a credential */
};

void rules_add_option(GPtrArray *options, const char *name, const char *value) {
    g_ptr_array_add(options, g_strconcat(name, "=", value, NULL));
}

static void add(const struct rules *rules, const char *name, const char *path) {
    rules_add_option(rules->options, name, path);
}

static void add_from(const struct rules *rules, const char *name, const char *path, const char *source) {
    add(rules, INIT_FROM, source);
    add(rules, name, path);
}

static const char *get_variable(const void *invocation, const char *name) {
    return invocation_get(invocation, name);
}

static bool is_within_any(const char *path, const char *const *folders, size_t count) {
    g_autofree char *real = path_resolve(path, "/");
    return path_is_under_any(real, folders, count);
}

static bool is_provided_for(const struct rules *rules, const char *path) {
    const struct sandbox *sandbox = rules->sandbox;
    for (int i = 0; i < sandbox->n_private; i++)
        if (rules->workspace->privates[i] >= 0 && is_within_any(path, &sandbox->privates[i], 1))
            return true;
    return is_within_any(path, sandbox->parts, (size_t)sandbox->n_parts);
}

/* Those that have no private version, as when only the node's own variables name them, stay shared. */
static void allow_caches(const struct rules *rules) {
    g_autoptr(GPtrArray) caches = g_ptr_array_new_with_free_func(g_free);
    places_list_caches(rules->environment, false, caches);
    /* A tool could not create its cache in a home folder that it may not write. */
    const char *const missing[][2] = {{".cache", "XDG_CACHE_HOME"}, {".npm", "npm_config_cache"}};
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++) {
        g_autofree char *usual =
                            g_build_filename(invocation_get(rules->invocation, "HOME") ?: g_get_home_dir(),
                                             missing[i][0], NULL),
                        *instead = g_build_filename(rules->workspace->temporary, missing[i][0], NULL);
        if (!invocation_get(rules->invocation, missing[i][1]) && mkdir(usual, 0700) != 0 && errno != EEXIST)
            invocation_set(rules->invocation, missing[i][1], instead);
    }
    for (guint i = 0; i < caches->len; i++)
        if (access(caches->pdata[i], F_OK) == 0 && !is_provided_for(rules, caches->pdata[i]))
            add(rules, INIT_WRITE, caches->pdata[i]);
}

static void allow_temporary_folders(const struct rules *rules) {
    const struct workspace *workspace = rules->workspace;
    for (int i = 0; i < rules->sandbox->n_private; i++) {
        g_autofree char *own = workspace->privates[i] < 0 ? NULL : namespace_private_mount(workspace, i);
        if (own || i < rules->sandbox->n_temporary)
            add_from(rules, INIT_WRITE, rules->sandbox->privates[i], own ?: rules->sandbox->privates[i]);
    }
    if (rules->sandbox->no_namespace)
        add(rules, INIT_WRITE, "/dev");
}

static bool is_to_be_kept_away(const struct rules *rules, const char *path) {
    const struct sandbox *sandbox = rules->sandbox;
    for (int i = 0; i < sandbox->policy->writable.count; i++)
        if (g_str_equal(sandbox->policy->writable.items[i], path))
            return false;
    /* An adapter may give its CLI a home in the job's own temporary folder. */
    g_autofree char *own = path_resolve(rules->workspace->temporary, "/");
    return access(path, F_OK) == 0 && !is_within_any(path, (const char *[]){own}, 1) &&
           !is_within_any(path, (const char *const *)rules->allowed->pdata, rules->allowed->len) &&
           !is_within_any(path, sandbox->parts, (size_t)sandbox->n_parts);
}

/* Landlock cannot stop a connection, and to deny a socket would make the folders above it, such as /tmp,
 * read-only. */
static bool can_deny(const struct rules *rules, const char *path) {
    struct stat status;
    return !rules->sandbox->no_namespace || stat(path, &status) != 0 || !S_ISSOCK(status.st_mode);
}

static void deny_credentials(const struct rules *rules) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup_printf("/run/user/%u", geteuid()));
    places_list_credentials(places_of_user, paths);
    places_list_credentials(rules->environment, paths);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *real =
            is_to_be_kept_away(rules, paths->pdata[i]) ? path_resolve(paths->pdata[i], "/") : NULL;
        if (real && !g_strv_contains(rules->sandbox->privates, real) && can_deny(rules, real))
            add(rules, INIT_DENY, real);
    }
}

/* The rest of such a file is needed, as for the address of a registry. */
static void remove_tokens(const struct rules *rules) {
    for (int i = 0; i < rules->sandbox->n_settings; i++) {
        const struct settings_file *file = &rules->sandbox->settings[i];
        g_autofree char *copy =
            g_strdup_printf("%s/" SLOT_PRIVATE "/settings%d", rules->workspace->slot_path, i);
        if (!is_to_be_kept_away(rules, file->path))
            continue;
        if (!rules->sandbox->no_namespace &&
            (access(copy, F_OK) == 0 || files_write(copy, file->rest, strlen(file->rest), NULL)))
            add_from(rules, INIT_READ, file->path, copy);
        else
            add(rules, INIT_DENY, file->path);
    }
}

static void allow_each(const struct rules *rules, const char *name, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++) {
        add(rules, name, paths[i]);
        g_ptr_array_add(rules->allowed, path_resolve(paths[i], "/"));
    }
}

static size_t count_of(const char *const *list) {
    return list ? g_strv_length((char **)list) : 0;
}

static void allow_what_was_asked(const struct rules *rules, struct access access) {
    const struct policy *policy = rules->sandbox->policy;
    g_autoptr(GPtrArray) providers = g_ptr_array_new_with_free_func(g_free);
    if (access.is_agent)
        places_list_provider_credentials(rules->environment, providers);
    allow_each(rules, INIT_READ, policy->readable.items, (size_t)policy->readable.count);
    allow_each(rules, INIT_WRITE, (const char *const *)providers->pdata,
               providers->len); /* they get renewed */
    allow_each(rules, INIT_WRITE, access.writable, count_of(access.writable));
    /* A store below one of these is no less a secret for it, but a store that is one of them is meant. */
    for (int i = 0; i < policy->writable.count; i++)
        add(rules, INIT_WRITE, policy->writable.items[i]);
}

static void show_project(const struct rules *rules, bool hides_history) {
    const struct workspace *workspace = rules->workspace;
    bool is_in_place = !rules->sandbox->no_namespace;
    add(rules, INIT_DENY, workspace->project->scratch_base);
    /* Under Landlock this would stop every job from making a file directly in /tmp. */
    if (is_in_place)
        add(rules, INIT_DENY, workspace->temporaries);
    add(rules, INIT_OWN, workspace->temporary);
    for (int i = 0; i < rules->sandbox->n_parts; i++) {
        const char *part = rules->sandbox->parts[i];
        g_autofree char *own = g_strconcat(workspace->prefix, part, NULL);
        add_from(rules, INIT_OWN, is_in_place ? part : own, own);
        if (!is_in_place)
            add(rules, INIT_DENY, part);
    }
    add(rules, INIT_DENY, workspace->project->store);
    for (guint i = 0; i < workspace->readable->len; i++) {
        g_autofree char *at = workspace_borrowed_path(workspace, workspace->readable->pdata[i]);
        if (!hides_history || strstr(workspace->readable->pdata[i], "/.git/modules/") ||
            !path_within(workspace->project->git_common, workspace->readable->pdata[i]))
            add_from(rules, INIT_READ, at, workspace->readable->pdata[i]);
    }
}

static void deny_outside_builds_in(const struct rules *rules, const char *text) {
    g_auto(GStrv) words = g_strsplit_set(text, " \t\n\"'=:;&|()<>", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *build =
            **word == '/' || **word == '~' ? relocation_find_outside_build(rules->workspace, *word) : NULL;
        if (build)
            add(rules, INIT_DENY, build);
    }
}

/* A check that built in one would pass on the original's code. */
static void deny_outside_builds(const struct rules *rules) {
    const struct invocation *invocation = rules->invocation;
    for (guint i = 0; i < invocation->argv->len; i++)
        deny_outside_builds_in(rules, invocation->argv->pdata[i]);
    for (guint i = 0; i < invocation->env->len; i++)
        deny_outside_builds_in(rules, invocation->env->pdata[i]);
    for (char *const *entry = invocation->inherited; *entry; entry++)
        deny_outside_builds_in(rules, *entry);
}

static void hide(const struct rules *rules) {
    const struct workspace *workspace = rules->workspace;
    const struct project *project = workspace->project;
    for (guint i = 0; i < workspace->covered->len; i++)
        add(rules, INIT_DENY, workspace->covered->pdata[i]);
    if (!workspace->repository)
        return;
    g_autofree char *modules = g_build_filename(project->git_dir, "modules", NULL),
                    *own = g_strconcat(workspace->prefix, modules, NULL);
    add(rules, INIT_DENY, project->git_common);
    add_from(rules, INIT_OWN, project->git_dir, workspace->repository);
    add_from(rules, INIT_OWN, modules, own);
}

void rules_add(GPtrArray *options, const struct workspace *workspace, struct invocation *invocation,
               struct access access) {
    g_autoptr(GPtrArray) allowed = g_ptr_array_new_with_free_func(g_free);
    struct rules rules = {options, workspace, workspace->sandbox, invocation, {get_variable, invocation},
                          allowed};
    if (access.writes_anywhere) {
        add(&rules, INIT_WRITE, "/");
    } else {
        allow_temporary_folders(&rules);
        allow_caches(&rules);
    }
    allow_what_was_asked(&rules, access);
    if (!access.keeps_credentials) {
        deny_credentials(&rules);
        remove_tokens(&rules);
    }
    show_project(&rules, !access.is_ours && workspace->repository);
    for (const struct stand_in *each = workspace->stand_ins; each && each->path; each++)
        add_from(&rules, INIT_READ, each->path, each->source);
    if (!access.is_ours)
        hide(&rules);
    if (!access.is_ours && workspace->mentions)
        deny_outside_builds(&rules);
}
