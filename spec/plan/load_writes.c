/* Reads what a node may change, with each glob made relative to the project's root. */
#include "spec/plan/loader.h"

#include "spec/text/glob.h"

#include <string.h>

char *static_dir(struct loader *loader) {
    const struct node *node = loader->scope.node;
    loader->scope.resolver.deferred = false;
    g_autofree char *name = node && node->dir ? scope_text(&loader->scope, node->dir, NULL) : NULL;
    const char *base = loader->scope.unit->dir;
    return name && !loader->scope.resolver.deferred ? path_resolve(name, base) : g_strdup(base);
}

/* Whether the pattern was written from the plan's folder, and so leads nowhere from the node's `dir`. Under
 * `protect` that slip would silently protect nothing. */
static bool repeats_dir(const struct loader *loader, const char *dir, const char *pattern) {
    const char *own = path_within(loader->scope.unit->dir, dir),
               *rest = own ? path_within(own, pattern) : NULL;
    if (!rest)
        return false;
    g_autofree char *doubled = g_build_filename(dir, own, NULL),
                    *meant = g_strdup_printf("%s/%.*s", dir, (int)strcspn(rest, "/"), rest);
    return g_file_test(*rest == '*' ? dir : meant, G_FILE_TEST_EXISTS) &&
           !g_file_test(doubled, G_FILE_TEST_EXISTS);
}

static const char *from_root(struct loader *loader, const struct tree *at, const char *pattern) {
    g_autofree char *dir = static_dir(loader);
    if (repeats_dir(loader, dir, pattern))
        complain(loader, at,
                 "this glob repeats the node's `dir`, from which it already starts" HINT
                 "leave that part out, or start with ./ if you mean a new folder of that name inside it");
    g_autoptr(GString) base = g_string_new(NULL);
    g_autoptr(GString) root = g_string_new(NULL);
    glob_append_literal(base, dir);
    glob_append_literal(root, loader->plan->project);
    g_autofree char *absolute = g_canonicalize_filename(pattern, base->str);
    const char *inside = g_str_equal(absolute, root->str) ? "**" : path_within(root->str, absolute);
    if (!inside)
        complain(loader, at,
                 "'%s' is outside the project, %s" HINT
                 "to read it, name a symlink to it; to write it, list it under the fleet's `policy.writable`",
                 pattern, loader->plan->project);
    return arena_string(loader->arena, inside);
}

GPtrArray *patterns_of(struct loader *loader, const struct tree *item) {
    if (!text_of(loader, item))
        return NULL;
    g_autofree char *written = template_expand(item->text, TEMPLATE_GLOB, &loader->scope.resolver, NULL);
    GPtrArray *patterns = *written && *written != '!' ? glob_expand_braces(written) : NULL;
    if (!*written || *written == '!')
        complain(loader, item,
                 "a glob cannot be empty or start with !" HINT "list what may not change under `protect`");
    else if (!patterns)
        complain(loader, item, "the braces stand for more than %d globs" HINT "use a wildcard",
                 GLOB_ALTERNATIVE_LIMIT);
    return patterns;
}

void read_globs(struct loader *loader, const struct tree *value, void *field) {
    if (tree_is_null(value))
        complain(loader, value, "no globs are listed" HINT "add some, or write [] for none");
    g_autoptr(GPtrArray) all = g_ptr_array_sized_new(4);
    for (unsigned i = 0; i < list_size(value); i++) {
        g_autoptr(GPtrArray) patterns = patterns_of(loader, list_item(value, i));
        for (guint j = 0; patterns && j < patterns->len; j++)
            g_ptr_array_add(all, (void *)(from_root(loader, list_item(value, i), patterns->pdata[j]) ?: "?"));
    }
    *(struct globs *)field =
        (struct globs){arena_copy(loader->arena, all->pdata, all->len * sizeof(char *)), (int)all->len};
}

void read_setup(struct loader *loader, const struct tree *value, void *field) {
    struct check *setup = ARENA_NEW(loader->arena, struct check, 1);
    *setup = (struct check){.kind = CHECK_RUN, .name = "setup", .timeout = DEFAULT_TIMEOUT};
    read_words(loader, value,
               "quote it to pass it as text, or move it into a script; `setup` has no `shell: true`",
               &setup->run);
    *(struct checks *)field = (struct checks){setup, 1};
}

void read_workspace(struct loader *loader, const struct tree *value, void *field) {
    if (may_set(loader, value, "workspace", "remove it; a forced copy may leave an agent unconfined"))
        *(int *)field = choice_of(loader, value, "workspace", workspace_names);
}

void read_baseline(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "baseline", baseline_names);
}

void complete_writes(struct node *node, bool asks_for_view) {
    static const char *everything[] = {"**"};
    node->isolated = node->prompt || node->writes.items || node->trials || asks_for_view;
    for (int i = 0; i < node->verify.count; i++)
        node->isolated |= node->verify.items[i].globs.items || node->verify.items[i].review;
    node->limits_writes = node->writes.items;
    if (node->writes.items || !node->isolated)
        return;
    bool read_only = node->role && !(node->role->tools & TOOL_EDIT);
    node->writes =
        node->role && node->role->writes.items ? node->role->writes : (struct globs){everything, !read_only};
}

void read_writable(struct loader *loader, const struct tree *value, void *field) {
    struct strings *paths = field;
    paths->items = ARENA_NEW(loader->arena, const char *, list_size(value));
    g_autofree char *folder = g_path_get_dirname(value->at.source->path);
    for (unsigned i = 0; i < list_size(value); i++) {
        const char *text = text_of(loader, list_item(value, i));
        if (!text)
            continue;
        g_autofree char *plain = g_strndup(text, strlen(text) - (g_str_has_suffix(text, "/**") ? 2 : 0));
        const char *path = arena_take(loader->arena, path_resolve_home(plain, folder));
        if (g_str_equal(path, loader->plan->project) || path_within(loader->plan->project, path))
            complain(loader, list_item(value, i),
                     "'%s' is inside the project" HINT "a node's `writes` allows that", text);
        paths->items[paths->count++] = path;
    }
}
