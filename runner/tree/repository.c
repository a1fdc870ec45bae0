#include "runner/tree/repository.h"

#include "runner/store/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* git compares each pathspec with each file, so for more paths it is quicker to ask about all. */
enum { MAX_PATHSPECS = 32 };

static GHashTable *table_new(struct arena *arena) {
    return arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

static const char *field(struct arena *arena, const char *record, int index) {
    const char *start = git_skip_fields(record, index);
    return arena_take(arena, g_strndup(start, strcspn(start, " \t")));
}

/* The records are those of --porcelain=v2. A path that was taken out of the index comes twice. */
static void add_status(struct arena *arena, GHashTable *dirty, const char *record) {
    enum { HEAD_MODE = 3, HEAD_ID = 6, CHANGED_PATH = 8, OURS_ID = 8, UNMERGED_PATH = 10 };
    if (!strchr("1u?", *record))
        return;
    bool is_unmerged = *record == 'u', is_tracked = *record != '?';
    const char *path = git_skip_fields(record, is_unmerged ? UNMERGED_PATH : is_tracked ? CHANGED_PATH : 1);
    struct dirty_path *entry = g_hash_table_lookup(dirty, path) ?: ARENA_NEW(arena, struct dirty_path, 1);
    const char *id = is_tracked ? field(arena, record, is_unmerged ? OURS_ID : HEAD_ID) : "";
    entry->in_tree |= *record != '1' || git_skip_fields(record, 1)[1] != '.';
    entry->tracked |= is_tracked;
    entry->unmerged |= is_unmerged;
    if (*record == '1')
        entry->committed_mode = (unsigned)g_ascii_strtoull(git_skip_fields(record, HEAD_MODE), NULL, 8);
    if (id[strspn(id, "0")])
        entry->committed = id;
    g_hash_table_insert(dirty, (void *)path, entry);
}

GHashTable *repository_status(const struct repository *repository, const GPtrArray *paths, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--literal-pathspecs", "status", "--porcelain=v2", "-z", "--no-renames",
                            "--untracked-files=all", "--ignore-submodules=all", "--", NULL);
    for (guint i = 0; paths && paths->len <= MAX_PATHSPECS && i < paths->len; i++)
        g_strv_builder_add(builder, paths->pdata[i]);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    GBytes *listing =
        git_call(&repository->git, (struct git_call){.words = (const char *const *)words}, error);
    if (!listing)
        return NULL;
    arena_adopt(repository->arena, listing, (GDestroyNotify)g_bytes_unref);
    GHashTable *dirty = table_new(repository->arena);
    size_t at = 0;
    for (const char *record; (record = git_next_record(listing, &at));)
        add_status(repository->arena, dirty, record);
    return dirty;
}

static gboolean is_committed(G_GNUC_UNUSED void *path, void *dirty, G_GNUC_UNUSED void *unused) {
    return ((const struct dirty_path *)dirty)->committed != NULL;
}

static void close_index(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

struct repository *repository_open(struct arena *arena, struct git git, GError **error) {
    /* git never writes into its index, but puts a new one in its place. So the open file stays as it is. */
    g_autofree char *path = g_build_filename(git.git_dir, "index", NULL);
    int index = open(path, O_RDONLY | O_CLOEXEC);
    if (index < 0 && errno != ENOENT) {
        fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    git.index = MAX(index, 0);
    if (git.index)
        arena_adopt(arena, GINT_TO_POINTER(index), close_index);
    struct repository *repository = ARENA_NEW(arena, struct repository, 1);
    *repository = (struct repository){.arena = arena, .git = git};
    repository->dirty = repository_status(repository, NULL, error);
    repository->has_commits = repository->dirty && g_hash_table_find(repository->dirty, is_committed, NULL);
    return repository->dirty ? repository : NULL;
}

GHashTable *repository_read_index(struct arena *arena, const struct git *git, GError **error) {
    enum { TAG, MODE, ID, STAGE, PATH };
    GBytes *listing = git_read(git, error, "ls-files", "-z", "-v", "--stage");
    if (!listing)
        return NULL;
    arena_adopt(arena, listing, (GDestroyNotify)g_bytes_unref);
    GHashTable *index = table_new(arena);
    size_t at = 0;
    for (const char *record; (record = git_next_record(listing, &at));) {
        struct index_entry entry = {(unsigned)g_ascii_strtoull(git_skip_fields(record, MODE), NULL, 8),
                                    field(arena, record, ID), g_ascii_islower(*record) || *record == 'S',
                                    g_ascii_toupper(*record) == 'S'};
        g_hash_table_insert(index, (void *)git_skip_fields(record, PATH),
                            arena_copy(arena, &entry, sizeof entry));
    }
    return index;
}

GHashTable *repository_index(struct repository *repository, GError **error) {
    if (!repository->index)
        repository->index = repository->git.index
                                ? repository_read_index(repository->arena, &repository->git, error)
                                : table_new(repository->arena);
    return repository->index;
}

bool repository_check_out(const struct repository *repository, const GPtrArray *paths, const char *folder,
                          GError **error) {
    g_autofree char *prefix = g_strconcat("--prefix=", folder, "/", NULL);
    g_autoptr(GBytes) list = git_join_paths(paths, "");
    return git_do(&repository->git,
                  (struct git_call){.words = GIT_WORDS("checkout-index", "--force", "-z", prefix, "--stdin"),
                                    .input = list},
                  error);
}

GBytes *repository_content(const struct repository *repository, const char *id, const char *path,
                           GError **error) {
    g_autofree char *option = g_strconcat("--path=", path, NULL);
    return git_read(&repository->git, error, "cat-file", "--filters", option, id);
}
