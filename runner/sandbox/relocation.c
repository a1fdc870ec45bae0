#include "runner/sandbox/relocation.h"

#include "runner/sandbox/products.h"
#include "runner/store/files.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* 2 January 1980, since a zip file can hold no earlier year. */
static const struct timespec LONG_AGO = {.tv_sec = 315619200};

/* The first that matches a file's path decides. A star matches slashes too. */
struct rule {
    const char *pattern;
    enum remedy remedy;
};

/* For files whose content does not tell. */
static const struct rule special_files[] = {
    {"*/.ninja_deps", REMEDY_REMOVE},
    /* Python corrects the source's path when it loads bytecode, and pytest does not. */
    {"*/__pycache__/*-pytest-*.pyc", REMEDY_REMOVE},
    {"*.pyc", REMEDY_NONE},
    /* cargo goes by the time of this list of sources, which is empty for a package from a registry. */
    {"*/.fingerprint/*/dep-*", REMEDY_BACKDATE},
    {0},
};

/* For text with an ambiguous path, which is surely the project's only if a build or an installer wrote it. */
static const struct rule ambiguous_files[] = {
    {"*-packages/*.pth", REMEDY_REWRITE},
    {"*-packages/*.egg-link", REMEDY_REWRITE},
    {"*-packages/_*editable*.py", REMEDY_REWRITE},
    {"*-packages/*/direct_url.json", REMEDY_REWRITE},
    {"*/node_modules/.bin/*", REMEDY_REWRITE},
    {"*/node_modules/.modules.yaml", REMEDY_REWRITE},
    {"*/site-packages/*", REMEDY_NONE},
    {"*/node_modules/*", REMEDY_NONE},
    {"*.d", REMEDY_REWRITE},
    {"*.ninja", REMEDY_REWRITE},
    {"*.mk", REMEDY_REWRITE},
    {"*/Makefile", REMEDY_REWRITE},
    {"*/config.status", REMEDY_REWRITE},
    {"*/compile_commands.json", REMEDY_REWRITE},
    {0},
};

static bool is_in_copy(const struct workspace *workspace, const char *path) {
    const char *rest;
    return sandbox_part_of(workspace->sandbox, path, &rest) >= 0;
}

/* NULL if the link is right as it is. A relative one that leaves the project would dangle. */
static char *new_target(const struct workspace *workspace, const char *path, const char *target) {
    g_autofree char *link = g_build_filename(workspace->project->root, path, NULL),
                    *folder = g_path_get_dirname(link), *named = g_canonicalize_filename(target, folder);
    if (is_in_copy(workspace, named))
        return *target == '/' ? g_strconcat(workspace->prefix, named, NULL) : NULL;
    g_autofree char *real = path_resolve(named, "/");
    if (is_in_copy(workspace, real))
        return g_strconcat(workspace->prefix, real, NULL);
    return *target == '/' ? NULL : g_steal_pointer(&named);
}

static char *read_link(int parent, const char *name) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(parent, name, target, sizeof target);
    return size > 0 ? g_strndup(target, (gsize)size) : NULL;
}

static const struct rule *find_rule(const struct rule *rules, const char *path) {
    g_autofree char *rooted = g_strconcat("/", path, NULL);
    for (const struct rule *rule = rules; rule->pattern; rule++)
        if (g_pattern_match_simple(rule->pattern, rooted))
            return rule;
    return NULL;
}

static GBytes *map_file(int parent, const char *name) {
    g_auto(Descriptor) file = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return file < 0 ? NULL : files_map_fd(file);
}

static bool is_configured_for_original(const struct workspace *workspace, const char *folder) {
    static const char *const records[] = {"CMakeCache.txt", "meson-info/meson-info.json", "config.status"};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        g_autofree char *path = g_build_filename(folder, records[i], NULL);
        g_autoptr(GBytes) content = map_file(AT_FDCWD, path);
        g_autoptr(GBytes) moved =
            content ? mentions_rewrite(workspace->mentions, files_subject(content)) : NULL;
        if (moved)
            return true;
    }
    return false;
}

char *relocation_find_outside_build(const struct workspace *workspace, const char *path) {
    g_autofree char *folder = path_resolve_home(path, "/");
    if (is_in_copy(workspace, folder) || path_within(workspace->prefix, folder))
        return NULL;
    for (; *folder == '/' && !path_within(folder, workspace->project->root); *strrchr(folder, '/') = '\0')
        if (is_configured_for_original(workspace, folder))
            return g_steal_pointer(&folder);
    return NULL;
}

/* Meson keeps paths in binary records too, which it writes anew only along with this file. */
static bool is_of_meson(int parent, const char *name) {
    return g_str_equal(name, "build.ninja") && faccessat(parent, "meson-private", F_OK, 0) == 0;
}

static enum remedy examine_link(const struct workspace *workspace, const char *path, const char *target) {
    g_autofree char *moved = new_target(workspace, path, target),
                    *build = moved || *target == '/'
                                 ? relocation_find_outside_build(workspace, moved ?: target)
                                 : NULL;
    if (build)
        return REMEDY_REMOVE;
    return moved ? REMEDY_RELINK : REMEDY_NONE;
}

enum remedy relocation_examine(const struct workspace *workspace, const char *path, int parent,
                               const char *name) {
    if (worktree_is_private(path))
        return REMEDY_NONE;
    g_autofree char *target = read_link(parent, name);
    if (target)
        return examine_link(workspace, path, target);
    const struct rule *rule = find_rule(special_files, path);
    if (rule)
        return rule->remedy;
    g_autoptr(GBytes) content = map_file(parent, name);
    if (!content || !mentions_occur(workspace->mentions, files_subject(content)))
        return REMEDY_NONE;
    if (mentions_is_binary(files_subject(content)) || is_of_meson(parent, name))
        return REMEDY_BACKDATE;
    if (!workspace->mentions->are_ambiguous)
        return REMEDY_REWRITE;
    rule = find_rule(ambiguous_files, path);
    if (rule)
        return rule->remedy;
    return products_folder_holds(workspace->project, path) ? REMEDY_REWRITE : REMEDY_NONE;
}

static bool rewrite(const struct mentions *mentions, int parent, const char *name) {
    struct stat status;
    g_autoptr(GBytes) content = map_file(parent, name);
    if (!content || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    g_autoptr(GBytes) moved = mentions_rewrite(mentions, files_subject(content));
    if (!moved)
        return true;
    /* It is made anew, for it may be read-only. */
    g_auto(Descriptor) file =
        unlinkat(parent, name, 0) ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 &&
           files_write_all(file, files_subject(moved).bytes, files_subject(moved).size, name, NULL) &&
           fchmod(file, status.st_mode & 0777) == 0 &&
           futimens(file, (struct timespec[]){status.st_atim, status.st_mtim}) == 0;
}

static bool relink(const struct workspace *workspace, const char *path, int parent, const char *name) {
    g_autofree char *old = read_link(parent, name), *target = old ? new_target(workspace, path, old) : NULL;
    return !target || (unlinkat(parent, name, 0) == 0 && symlinkat(target, parent, name) == 0);
}

bool relocation_apply(const struct workspace *workspace, const char *path, enum remedy remedy) {
    g_auto(Descriptor) parent = worktree_open_parent(workspace->parts[0], path, false);
    const char *name = worktree_leaf(path);
    if (parent < 0)
        return false;
    switch (remedy) {
    case REMEDY_REWRITE:
        return rewrite(workspace->mentions, parent, name);
    case REMEDY_RELINK:
        return relink(workspace, path, parent, name);
    case REMEDY_BACKDATE:
        return rewrite(workspace->mentions, parent, name) &&
               utimensat(parent, name, (struct timespec[]){LONG_AGO, LONG_AGO}, AT_SYMLINK_NOFOLLOW) == 0;
    case REMEDY_REMOVE:
        return unlinkat(parent, name, 0) == 0;
    default:
        return true;
    }
}

static enum remedy examine_path(const struct workspace *workspace, const char *path) {
    g_auto(Descriptor) parent = worktree_open_parent(workspace->parts[0], path, false);
    return relocation_examine(workspace, path, parent, worktree_leaf(path));
}

/* What that does to a layer's file is no edit of the job's. */
static bool receive_product(struct workspace *workspace, const char *path, GError **error) {
    enum remedy remedy = examine_path(workspace, path);
    if (!relocation_apply(workspace, path, remedy))
        return fail_errno(error, "cannot adapt %s to the workspace in %s", path, workspace->slot_path);
    if (remedy == REMEDY_BACKDATE || g_hash_table_contains(workspace->carried, path))
        return true;
    struct version *version = ARENA_NEW(workspace->arena, struct version, 1);
    g_hash_table_insert(workspace->settled, (void *)arena_string(workspace->arena, path), version);
    return worktree_read(workspace->parts[0], path, version, NULL, error);
}

bool relocation_receive(struct workspace *workspace, struct edits edits, GError **error) {
    if (!workspace->mentions)
        return true;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 0; i < edits.count; i++)
        if (edits.items[i].after.mode && examine_path(workspace, edits.items[i].path))
            g_ptr_array_add(paths, (void *)edits.items[i].path);
    if (!paths->len)
        return true;
    g_autoptr(GHashTable) products = products_find(workspace->project, paths, error);
    for (guint i = 0; products && i < paths->len; i++)
        if (g_hash_table_contains(products, paths->pdata[i]) &&
            !receive_product(workspace, paths->pdata[i], error))
            return false;
    return products;
}

void relocation_restore(const struct workspace *workspace, struct version *version, GBytes **content) {
    GBytes *restored =
        workspace->mentions ? mentions_restore(workspace->mentions, files_subject(*content)) : NULL;
    if (!restored)
        return;
    g_bytes_unref(*content);
    *content = restored;
    version->digest = digest_of(files_subject(restored).bytes, files_subject(restored).size);
}
