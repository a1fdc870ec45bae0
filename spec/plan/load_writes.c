#include "spec/plan/load_writes.h"

#include "spec/plan/load_command.h"
#include "spec/plan/values.h"
#include "spec/text/digest.h"
#include "spec/text/links.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *everything[] = {"**"};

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

/* NULL if it is outside the project. */
static char *from_root(const struct loader *loader, const char *dir, const char *pattern) {
    g_autofree char *base = glob_below(dir, ""), *root = glob_below(loader->plan->project, "");
    g_autofree char *absolute = g_canonicalize_filename(pattern, base);
    return g_strdup(g_str_equal(absolute, root) ? "**" : path_within(root, absolute));
}

static GPtrArray *alternatives_of(struct loader *loader, const struct tree *at, const char *written) {
    GPtrArray *patterns = *written && *written != '!' ? glob_expand_braces(written) : NULL;
    if (!*written)
        complain(loader, at,
                 "a glob cannot be empty" HINT "write a path or a pattern, after a ! to exclude it");
    else if (*written == '!')
        complain(loader, at, "a ! cannot stand here" HINT "write \\! for a name that starts with one");
    else if (!patterns)
        complain(loader, at, "the braces stand for more than %d globs" HINT "use a wildcard",
                 GLOB_ALTERNATIVE_LIMIT);
    return patterns;
}

static char *glob_text_of(struct loader *loader, const struct tree *item) {
    return text_of(loader, item) ? template_expand(item->text, TEMPLATE_GLOB, &loader->scope.resolver, NULL)
                                 : NULL;
}

GPtrArray *patterns_of(struct loader *loader, const struct tree *item) {
    g_autofree char *written = glob_text_of(loader, item);
    GPtrArray *patterns = written ? alternatives_of(loader, item, written) : NULL;
    if (patterns && patterns->len > 1)
        g_ptr_array_add(patterns, g_steal_pointer(&written));
    return patterns;
}

static void read_glob(struct loader *loader, const struct tree *at, GPtrArray *items) {
    g_autofree char *written = glob_text_of(loader, at);
    bool excludes = written && *written == *GLOB_EXCLUDES;
    g_autoptr(GPtrArray) patterns = written ? alternatives_of(loader, at, written + excludes) : NULL;
    if (!patterns)
        return;
    g_autofree char *dir = static_dir(loader);
    for (guint i = 0; i < patterns->len; i++) {
        const char *pattern = patterns->pdata[i];
        if (repeats_dir(loader, dir, pattern))
            complain(loader, at,
                     "this glob repeats the node's `dir`, from which it already starts" HINT
                     "leave that part out, or start with ./ if you mean a new folder of that name inside it");
        g_autofree char *inside = from_root(loader, dir, pattern);
        if (!inside)
            complain(
                loader, at,
                "'%s' is outside the project, %s" HINT
                "to read it, name a symlink to it; to write it, list it under the fleet's `policy.writable`",
                pattern, loader->plan->project);
        g_ptr_array_add(
            items, (void *)glob_item_text(loader->arena, (struct glob_item){inside ?: "?", excludes, false}));
    }
    /* The braces and commas may be part of a file's name. */
    g_autofree char *verbatim = patterns->len > 1 ? from_root(loader, dir, written + excludes) : NULL;
    if (verbatim && strchr(verbatim, ','))
        g_ptr_array_add(items,
                        (void *)glob_item_text(loader->arena, (struct glob_item){verbatim, excludes, true}));
}

struct globs read_globs_within(struct loader *loader, const struct tree *value, struct globs outer) {
    if (tree_is_null(value))
        complain(loader, value, "no globs are listed" HINT "add some, or write [] for none");
    g_autoptr(GPtrArray) items = g_ptr_array_sized_new(4);
    for (unsigned i = 0; i < list_size(value); i++)
        read_glob(loader, list_item(value, i), items);
    return globs_assemble(loader->arena, items, outer.items ? outer : (struct globs){everything, 1});
}

void read_globs(struct loader *loader, const struct tree *value, void *field) {
    struct globs *globs = field;
    *globs = read_globs_within(loader, value, (struct globs){0});
    const struct node *node = loader->scope.node;
    if (node && globs == &node->outputs && globs->count && globs->items[0] == everything[0])
        complain(loader, value, "`outputs` has only exclusions" HINT "list what the node produces too");
}

static void hide_outside(struct loader *loader, struct node *node, const char *path, const char *dir,
                         const char *written) {
    g_autofree char *place = g_strconcat(path_within(loader->plan->project, dir) ?: "", "\n", written, NULL);
    node->hidden_names[node->hidden_outside.count] =
        arena_string(loader->arena, digest_of(place, strlen(place)).hex);
    node->hidden_outside.items[node->hidden_outside.count++] = arena_string(loader->arena, path);
}

void read_hidden(struct loader *loader, const struct tree *value, void *field) {
    struct node *node = field;
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autofree char *dir = static_dir(loader);
    if (tree_is_null(value))
        complain(loader, value, "no files are listed" HINT "add some, or write [] for none");
    node->hidden_outside = (struct strings){ARENA_NEW(loader->arena, const char *, list_size(value)), 0};
    node->hidden_names = ARENA_NEW(loader->arena, const char *, list_size(value));
    for (unsigned i = 0; i < list_size(value); i++) {
        const struct tree *item = list_item(value, i);
        g_autofree char *text = text_of(loader, item) ? scope_text(&loader->scope, item->text, NULL) : NULL;
        g_autofree char *path = text ? path_resolve_home(text, dir) : NULL,
                        *named = text ? g_canonicalize_filename(text, dir) : NULL;
        const char *project = loader->plan->project;
        bool is_outside = path && !path_is_under_any(path, &project, 1);
        if (is_outside && g_str_has_suffix(path, "/**"))
            path[strlen(path) - strlen("/**")] = '\0';
        if (is_outside && strpbrk(path, "*?"))
            complain(loader, item,
                     "outside the project, only a whole file or folder can be hidden" HINT "name its folder");
        else if (is_outside)
            hide_outside(loader, node, path, dir, text);
        if (text && (!is_outside || (*text != '~' && path_within(project, named)))) /* that is a link to it */
            read_glob(loader, item, items);
    }
    node->hidden =
        items->len ? globs_assemble(loader->arena, items, (struct globs){everything, 1}) : (struct globs){0};
}

/* The cells of a matrix mostly have the same lists, and following one may take a walk of the project. */
static struct globs through_links(struct plan *plan, struct globs globs, enum link_reach reach) {
    if (!globs.count)
        return globs;
    g_autoptr(GString) key = g_string_new(reach == LINKS_ALL ? "all" : "named");
    for (int i = 0; i < globs.count; i++)
        g_string_append_printf(key, " %zu %s", strlen(globs.items[i]), globs.items[i]);
    const struct globs *known = g_hash_table_lookup(plan->followed, key->str);
    if (known)
        return *known;
    struct links links = {plan->project, open(plan->project, O_RDONLY | O_DIRECTORY | O_CLOEXEC), NULL};
    if (links.root < 0)
        return globs;
    globs = links_follow(&links, plan->arena, globs, reach);
    close(links.root);
    g_hash_table_insert(plan->followed, (void *)arena_string(plan->arena, key->str),
                        arena_copy(plan->arena, &globs, sizeof globs));
    return globs;
}

void follow_links(struct loader *loader, struct node *node) {
    node->writes = through_links(loader->plan, node->writes, LINKS_NAMED);
    node->hidden = through_links(loader->plan, node->hidden, LINKS_ALL);
    node->outputs = through_links(loader->plan, node->outputs, LINKS_NAMED);
    for (int i = 0; i < node->verify.count; i++) {
        struct check *check = &node->verify.items[i];
        check->globs = through_links(loader->plan, check->globs,
                                     check->kind == CHECK_UNCHANGED ? LINKS_ALL : LINKS_NAMED);
    }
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
        *(int *)field = choice_of(loader, value, "workspace", backend_names);
}

void read_baseline(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "baseline", baseline_names);
}

void read_tests(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "tests", tests_names);
}

void complete_writes(struct node *node, bool asks_for_workspace) {
    node->isolated = node->prompt || node->writes.items || node->trials || asks_for_workspace;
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
                     "'%s' is inside the project" HINT
                     "a node may read all of that, and its `writes` says what it may change",
                     text);
        paths->items[paths->count++] = path;
    }
}
