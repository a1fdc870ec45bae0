#include "spec/text/links.h"

#include "spec/text/path.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; /* on one path, as in Linux */

static char *read_link(const struct links *links, const char *absolute) {
    const char *inside = path_within(links->project, absolute);
    const char *planned = links->planned ? g_hash_table_lookup(links->planned, inside ?: absolute) : NULL;
    if (planned)
        return g_strdup(planned);
    char target[PATH_MAX];
    ssize_t size = inside && links->root >= 0 ? readlinkat(links->root, inside, target, sizeof target)
                                              : readlink(absolute, target, sizeof target);
    return size < 0 ? NULL : g_strndup(target, (size_t)size);
}

char *links_resolve(const struct links *links, const char *path, GPtrArray *passed) {
    g_autofree char *reached = g_strdup(*path == '/' ? "/" : links->project);
    g_autoptr(GString) rest = g_string_new(path);
    for (int followed = 0; rest->len;) {
        size_t size = strcspn(rest->str, "/");
        g_autofree char *name = g_strndup(rest->str, size), *next = g_canonicalize_filename(name, reached);
        g_autofree char *target = read_link(links, next);
        g_string_erase(rest, 0, (gssize)MIN(size + 1, rest->len));
        if (target && ++followed > MAX_LINKS)
            return NULL;
        if (target && passed && path_within(links->project, next))
            g_ptr_array_add(passed, g_strdup(path_within(links->project, next)));
        if (target)
            g_string_prepend(g_string_prepend_c(rest, '/'), target);
        if (!target || *target == '/') {
            g_free(reached);
            reached = g_strdup(target ? "/" : next);
        }
    }
    return g_strdup(g_str_equal(reached, links->project) ? "" : path_within(links->project, reached) ?: reached);
}

bool link_leads_up(const char *link, const char *target) {
    return !*target || path_within(target, link);
}

struct follower {
    const struct links *links;
    struct arena *arena;
    struct globs globs;
    GPtrArray *items;
    GHashTable *known;    /* the items, as a set */
    GHashTable *searched; /* the items that have been searched, or are waiting */
    GPtrArray *waiting;
    struct glob_item item; /* that is being searched */
    bool forbids;
};

static const char *imply(struct follower *follower, const char *pattern) {
    const char *text =
        glob_item_text(follower->arena, (struct glob_item){pattern, follower->item.excludes, true});
    if (g_hash_table_add(follower->known, (void *)text))
        g_ptr_array_add(follower->items, (void *)text);
    return text;
}

/* An exclusion that leads to what the list names outright was meant for the link alone. */
static bool is_needless(const struct follower *follower, const char *pattern) {
    for (int i = 0; i < follower->globs.count; i++) {
        const char *listed = follower->globs.items[i];
        if (globs_lists(follower->globs, i) &&
            (follower->item.excludes ? glob_covers(pattern, listed)
                                     : follower->forbids && glob_covers(listed, pattern)))
            return true;
    }
    return false;
}

static void meet_link(void *data, const char *path, const char *rest, bool is_named) {
    struct follower *follower = data;
    g_autofree char *spelled = glob_named_path(follower->item.pattern);
    if (!follower->forbids && !*rest && !spelled)
        return;
    g_autoptr(GPtrArray) passed = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *target = links_resolve(follower->links, path, passed);
    /* Pointing one of these elsewhere would swap the files. But a `**` goes through every link there is. */
    for (guint i = 0; follower->forbids && (is_named || !*rest) && i < passed->len; i++) {
        g_autofree char *link = glob_below(passed->pdata[i], "");
        if (!is_needless(follower, link))
            imply(follower, link);
    }
    if (!target || *target == '/' || (!is_named && link_leads_up(path, target)))
        return;
    g_autofree char *pattern = glob_below(target, rest);
    const char *text = is_needless(follower, pattern) ? NULL : imply(follower, pattern);
    if (text && g_hash_table_add(follower->searched, (void *)text))
        g_ptr_array_add(follower->waiting, (void *)text);
}

struct globs links_follow(const struct links *links, struct arena *arena, struct globs globs,
                          enum link_reach reach) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) searched = g_hash_table_new(g_str_hash, g_str_equal);
    struct follower follower = {links, arena, globs, items, known, searched, waiting, {0}, false};
    for (int i = 0; i < globs.count; i++) {
        g_ptr_array_add(items, (void *)globs.items[i]);
        g_hash_table_add(known, (void *)globs.items[i]);
        if (!globs_item(globs, i).is_implied)
            g_ptr_array_add(waiting, (void *)globs.items[i]);
    }
    for (guint i = 0; i < waiting->len; i++) {
        follower.item = globs_item((struct globs){(const char **)waiting->pdata, (int)waiting->len}, (int)i);
        follower.forbids = reach == LINKS_ALL && !follower.item.excludes;
        glob_search(&(struct glob_search){.walk = {links->root, follower.forbids, .data = &follower},
                                          .exclusions = follower.item.excludes ? (struct globs){0} : globs,
                                          .is_shallow = !follower.forbids,
                                          .meet_link = meet_link},
                    follower.item.pattern);
    }
    return (int)items->len == globs.count ? globs : globs_assemble(arena, items, (struct globs){0});
}
