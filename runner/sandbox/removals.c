#include "runner/sandbox/removals.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

struct removals {
    int root;
    int events;          /* -1 until a folder is watched */
    GHashTable *watched; /* the path of each folder, with its slash */
    GHashTable *folders; /* watch → that path */
    GHashTable *files;   /* path → struct tally */
    int refs;            /* the watch on git's folder of that name */
    int stash_uses;
    bool is_blind; /* some events are missing */
};

struct tally {
    int removals;
    int removed_after, remade_after; /* how many uses of the stash */
    bool was_remade, was_moved_over;
};

static void removals_free(void *data) {
    struct removals *removals = data;
    descriptor_close(&removals->events);
    g_hash_table_unref(removals->folders);
    g_hash_table_unref(removals->watched);
    g_hash_table_unref(removals->files);
    g_free(removals);
}

struct removals *removals_new(struct arena *arena, int root) {
    struct removals removals = {.root = root,
                                .events = -1,
                                .watched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                .folders = g_hash_table_new(NULL, NULL),
                                .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return arena_adopt(arena, g_memdup2(&removals, sizeof removals), removals_free);
}

static int watch_folder(struct removals *removals, int folder, uint32_t mask) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", folder);
    removals->events = removals->events < 0 ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : removals->events;
    int number = inotify_add_watch(removals->events, path, mask);
    removals->is_blind |= number < 0;
    return number;
}

static char *folder_of(const char *path) {
    return g_strndup(path, (size_t)(worktree_leaf(path) - path));
}

void removals_watch(struct removals *removals, const char *path) {
    g_autofree char *name = folder_of(path);
    if (g_hash_table_contains(removals->watched, name))
        return;
    g_auto(Descriptor) folder = worktree_open_parent(removals->root, path, false);
    removals->is_blind |= folder < 0 && errno != ENOENT && errno != ENOTDIR;
    if (folder < 0)
        return;
    int number = watch_folder(removals, folder, IN_DELETE | IN_CREATE | IN_MOVED_TO);
    g_hash_table_insert(removals->folders, GINT_TO_POINTER(number), name);
    g_hash_table_add(removals->watched, g_steal_pointer(&name));
}

void removals_watch_stash(struct removals *removals, int refs) {
    if (removals->events >= 0 && refs >= 0)
        removals->refs = watch_folder(removals, refs, IN_MOVED_TO | IN_DELETE);
}

static void take_event(struct removals *removals, const struct inotify_event *event) {
    const char *folder = g_hash_table_lookup(removals->folders, GINT_TO_POINTER(event->wd));
    removals->is_blind |= event->mask & IN_Q_OVERFLOW;
    removals->stash_uses += event->wd == removals->refs && event->len && g_str_equal(event->name, "stash");
    if (!folder || !event->len)
        return;
    g_autofree char *path = g_strconcat(folder, event->name, NULL);
    struct tally *tally = g_hash_table_lookup(removals->files, path);
    if (!tally)
        g_hash_table_insert(removals->files, g_steal_pointer(&path), tally = g_new0(struct tally, 1));
    tally->was_moved_over |= event->mask & IN_MOVED_TO;
    if (event->mask & IN_DELETE) {
        tally->removals++;
        tally->removed_after = removals->stash_uses;
    } else if (event->mask & IN_CREATE && tally->removals) {
        tally->was_remade = true;
        tally->remade_after = removals->stash_uses;
    }
}

struct file_history removals_history(struct removals *removals, const char *path) {
    _Alignas(struct inotify_event) char block[16 << 10];
    for (ssize_t size; removals->events >= 0 && (size = read(removals->events, block, sizeof block)) > 0;)
        for (const char *at = block; at < block + size;
             at += sizeof(struct inotify_event) + ((const struct inotify_event *)at)->len)
            take_event(removals, (const struct inotify_event *)at);
    if (removals->is_blind)
        return (struct file_history){.was_removed = true, .was_remade = true, .was_restored = true};
    g_autofree char *folder = folder_of(path);
    const struct tally *tally = g_hash_table_lookup(removals->files, path) ?: &(struct tally){0};
    /* A stash that is popped again removes a tracked file twice, and leaves it as it was. */
    return (struct file_history){.is_watched = g_hash_table_contains(removals->watched, folder),
                                 .was_removed = tally->removals,
                                 .was_remade = tally->was_remade,
                                 .was_restored = removals->stash_uses ? tally->removals % 2 : tally->removals,
                                 .was_unstashed = tally->removed_after && tally->was_remade &&
                                                  tally->remade_after < removals->stash_uses,
                                 .was_moved_over = tally->was_moved_over};
}
