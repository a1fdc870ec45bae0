#include "runner/cache/cache.h"

#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define INDEX "index-1.db"
#define OBJECTS "objects"

enum { BATCH_SIZE = 4 << 20, ROW_OVERHEAD = 250, BUSY_MILLISECONDS = 2000 };
/* So that a kill does not lose the results of a whole run of slow commands. */
#define BATCH_AGE (2 * G_TIME_SPAN_SECOND)

/* A row's id is the start of its name, which spares an index. Of two names that share one, the later stays.
 */
static const char schema[] =
    "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;"
    "CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, name TEXT, sum TEXT, content BLOB);"
    "CREATE TABLE IF NOT EXISTS uses (id INTEGER PRIMARY KEY, size INT, used INT)";

struct pending {
    struct digest name, sum;
    GBytes *content; /* NULL if it is in a file */
    size_t size;
};

struct cache {
    GMutex lock;
    char *dir, *objects;
    gint64 max_size;
    bool read_only, damaged, unsaved;
    sqlite3 *db; /* NULL if it could not be opened */
    sqlite3_stmt *find;
    GArray *pending, *touched; /* of struct pending, and of ids */
    GHashTable *notes;
    size_t pending_size;
    gint64 saved_at;
};

typedef sqlite3_stmt Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sqlite3_finalize)

static sqlite3_stmt *prepare(const struct cache *cache, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(cache->db, sql, -1, &statement, NULL);
    return statement;
}

static int step(struct cache *cache, sqlite3_stmt *statement) {
    int result = statement ? sqlite3_step(statement) : SQLITE_CORRUPT;
    cache->damaged |= result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    return result;
}

static gint64 id_of(const struct digest *name) {
    enum { ID_DIGITS = 15 };
    gint64 id = 0;
    for (int i = 0; i < ID_DIGITS && name->hex[i]; i++)
        id = id * 16 + g_ascii_xdigit_value(name->hex[i]);
    return id;
}

static void disconnect(struct cache *cache) {
    sqlite3_finalize(g_steal_pointer(&cache->find));
    sqlite3_close(g_steal_pointer(&cache->db));
}

static void connect_index(struct cache *cache) {
    g_autofree char *path = g_build_filename(cache->dir, INDEX, NULL),
                    *uri = files_database_uri(path, cache->read_only);
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX |
                (cache->read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    int result = sqlite3_open_v2(uri, &cache->db, flags, NULL);
    sqlite3_busy_timeout(cache->db, BUSY_MILLISECONDS);
    /* Of two runs that set up the index at once, one is turned away without waiting. */
    for (int tries = 0;
         !cache->read_only && tries < 20 && (result == SQLITE_BUSY || (!tries && result == SQLITE_OK));
         tries++) {
        g_usleep((gulong)tries * 5000);
        result = sqlite3_exec(cache->db, schema, NULL, NULL, NULL);
    }
    cache->find = result == SQLITE_OK
                      ? prepare(cache, "SELECT sum, content FROM items WHERE id = ? AND name = ?")
                      : NULL;
    cache->damaged = !cache->find && result != SQLITE_BUSY;
    if (!cache->find)
        disconnect(cache);
}

static void start_afresh(struct cache *cache) {
    static const char *const names[] = {INDEX, INDEX "-wal", INDEX "-shm", OBJECTS};
    disconnect(cache);
    g_auto(Descriptor) dir = open(cache->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; dir >= 0 && i < G_N_ELEMENTS(names); i++)
        files_remove_at(dir, names[i]);
    connect_index(cache);
}

struct cache *cache_open(const char *dir, gint64 max_size, bool read_only) {
    struct cache *cache = g_new0(struct cache, 1);
    /* A folder of our own within the one named, so that nothing of the user's is ever removed or ignored. */
    cache->dir = g_build_filename(dir, CACHE_FOLDER, NULL);
    cache->objects = g_build_filename(cache->dir, OBJECTS, NULL);
    cache->max_size = max_size;
    cache->read_only = read_only;
    cache->saved_at = g_get_monotonic_time();
    cache->pending = g_array_new(false, false, sizeof(struct pending));
    cache->touched = g_array_new(false, false, sizeof(gint64));
    cache->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *ignore = g_build_filename(cache->dir, ".gitignore", NULL);
    if (!read_only && access(ignore, F_OK) != 0)
        files_write(ignore, "*\n", 2, NULL);
    connect_index(cache);
    if (cache->damaged && !read_only)
        start_afresh(cache);
    return cache;
}

bool cache_is_small(const struct cache *cache, const struct digest *name) {
    return !*name->hex || !blob_exists(cache->objects, name);
}

bool cache_is_writable(const struct cache *cache) {
    g_autofree char *path = g_build_filename(cache->dir, INDEX, NULL);
    while (access(path, W_OK) != 0) {
        if (errno != ENOENT || g_str_equal(path, "."))
            return false;
        g_autofree char *child = path;
        path = g_path_get_dirname(child);
    }
    return true;
}

void cache_touch(struct cache *cache, const struct digest *name) {
    gint64 id = id_of(name);
    g_mutex_lock(&cache->lock);
    g_array_append_val(cache->touched, id);
    g_mutex_unlock(&cache->lock);
}

GBytes *cache_get(struct cache *cache, const struct digest *name) {
    struct digest sum = {""};
    g_autoptr(GBytes) content = NULL;
    g_mutex_lock(&cache->lock);
    if (cache->db && sqlite3_bind_int64(cache->find, 1, id_of(name)) == SQLITE_OK &&
        sqlite3_bind_text(cache->find, 2, name->hex, -1, SQLITE_STATIC) == SQLITE_OK &&
        step(cache, cache->find) == SQLITE_ROW) {
        g_strlcpy(sum.hex, (const char *)sqlite3_column_text(cache->find, 0) ?: "", sizeof sum.hex);
        if (sqlite3_column_type(cache->find, 1) != SQLITE_NULL)
            content = g_bytes_new(sqlite3_column_blob(cache->find, 1),
                                  (size_t)sqlite3_column_bytes(cache->find, 1));
    }
    sqlite3_reset(cache->find);
    if (cache->damaged && !cache->read_only && cache->db)
        start_afresh(cache);
    g_mutex_unlock(&cache->lock);
    bool is_large = *sum.hex && !content;
    content = is_large ? blob_read(cache->objects, name, &sum, NULL) : content;
    if (!content || (!is_large && !blob_is_intact(content, &sum)))
        return NULL;
    cache_touch(cache, name);
    return g_steal_pointer(&content);
}

static void run_with_id(struct cache *cache, sqlite3_stmt *statement, gint64 id) {
    sqlite3_bind_int64(statement, 1, id);
    step(cache, statement);
    sqlite3_reset(statement);
}

static int by_id(const void *left, const void *right) {
    gint64 a = *(const gint64 *)left, b = *(const gint64 *)right;
    return (a > b) - (a < b);
}

static void write_pending(struct cache *cache) {
    g_autoptr(Statement) item = prepare(cache, "REPLACE INTO items VALUES (?, ?, ?, ?)");
    g_autoptr(Statement) use = prepare(cache, "REPLACE INTO uses VALUES (?, ?, ?)");
    g_autoptr(Statement) touch = prepare(cache, "UPDATE uses SET used = ?2 WHERE id = ?1");
    gint64 now = g_get_real_time();
    g_array_sort(cache->touched, by_id); /* so that each page is visited once */
    for (guint i = 0; i < cache->touched->len; i++) {
        sqlite3_bind_int64(touch, 2, now++);
        run_with_id(cache, touch, g_array_index(cache->touched, gint64, i));
    }
    for (guint i = 0; i < cache->pending->len; i++) {
        const struct pending *put = &g_array_index(cache->pending, struct pending, i);
        sqlite3_bind_text(item, 2, put->name.hex, -1, SQLITE_STATIC);
        sqlite3_bind_text(item, 3, put->sum.hex, -1, SQLITE_STATIC);
        sqlite3_bind_blob64(item, 4, put->content ? files_subject(put->content).bytes : NULL, put->size,
                            SQLITE_STATIC);
        run_with_id(cache, item, id_of(&put->name));
        sqlite3_bind_int64(use, 2, (gint64)put->size + ROW_OVERHEAD);
        sqlite3_bind_int64(use, 3, now++);
        run_with_id(cache, use, id_of(&put->name));
    }
}

static void evict(struct cache *cache) {
    g_autoptr(Statement) total = prepare(cache, "SELECT total(size) FROM uses");
    gint64 excess = step(cache, total) == SQLITE_ROW ? sqlite3_column_int64(total, 0) - cache->max_size : 0;
    g_autoptr(Statement) oldest =
        excess > 0
            ? prepare(cache, "SELECT name, size, id FROM uses LEFT JOIN items USING (id) ORDER BY used")
            : NULL;
    g_autoptr(Statement) item = prepare(cache, "DELETE FROM items WHERE id = ?");
    g_autoptr(Statement) use = prepare(cache, "DELETE FROM uses WHERE id = ?");
    for (; excess > 0 && step(cache, oldest) == SQLITE_ROW; excess -= sqlite3_column_int64(oldest, 1)) {
        struct digest name = digest_from_hex((const char *)sqlite3_column_text(oldest, 0));
        blob_remove(cache->objects, &name);
        run_with_id(cache, item, sqlite3_column_int64(oldest, 2));
        run_with_id(cache, use, sqlite3_column_int64(oldest, 2));
    }
}

/* Gives up the lock while it waits for another run, so that no reader waits too. */
static bool begin_writing(struct cache *cache) {
    gint64 until = g_get_monotonic_time() + BUSY_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
    while (cache->db && !cache->read_only) {
        sqlite3_busy_timeout(cache->db, 0);
        int result = sqlite3_exec(cache->db, "BEGIN IMMEDIATE", NULL, NULL, NULL);
        sqlite3_busy_timeout(cache->db, BUSY_MILLISECONDS);
        if (result != SQLITE_BUSY || g_get_monotonic_time() > until)
            return result == SQLITE_OK;
        g_mutex_unlock(&cache->lock);
        g_usleep(2 * G_TIME_SPAN_MILLISECOND);
        g_mutex_lock(&cache->lock);
    }
    return false;
}

/* With the lock held. */
static void save(struct cache *cache, bool trim) {
    bool has_begun = begin_writing(cache);
    cache->unsaved = !cache->read_only;
    if (has_begun) {
        write_pending(cache);
        if (trim)
            evict(cache);
        cache->unsaved = sqlite3_exec(cache->db, "COMMIT", NULL, NULL, NULL) != SQLITE_OK;
        if (cache->unsaved)
            sqlite3_exec(cache->db, "ROLLBACK", NULL, NULL, NULL);
    }
    if (cache->damaged && !cache->read_only && cache->db)
        start_afresh(cache);
    for (guint i = 0; i < cache->pending->len; i++)
        g_bytes_unref(g_array_index(cache->pending, struct pending, i).content);
    g_array_set_size(cache->pending, 0);
    g_array_set_size(cache->touched, 0);
    cache->pending_size = 0;
    cache->saved_at = g_get_monotonic_time();
}

static bool is_due(const struct cache *cache) {
    return cache->pending_size >= BATCH_SIZE ||
           (cache->pending->len && g_get_monotonic_time() > cache->saved_at + BATCH_AGE);
}

bool cache_is_due(struct cache *cache) {
    g_mutex_lock(&cache->lock);
    bool due = is_due(cache);
    g_mutex_unlock(&cache->lock);
    return due;
}

void cache_put(struct cache *cache, const struct digest *name, const struct digest *sum, GBytes *content) {
    struct subject bytes = files_subject(content);
    bool is_inline = bytes.size <= CACHE_LARGEST_SMALL;
    if (cache->read_only || (gint64)bytes.size > cache->max_size ||
        (!is_inline && !blob_write(cache->objects, name, content, NULL)))
        return;
    struct pending put = {*name, *sum, is_inline ? g_bytes_ref(content) : NULL, bytes.size};
    g_mutex_lock(&cache->lock);
    g_array_append_val(cache->pending, put);
    cache->pending_size += bytes.size + ROW_OVERHEAD;
    /* A file is indexed at once, or a crash would leave it where no cap counts it. */
    if (!is_inline || (workers_may_block() && is_due(cache)))
        save(cache, false);
    g_mutex_unlock(&cache->lock);
}

void cache_put_copy(struct cache *cache, const struct digest *name, const void *bytes, size_t size) {
    g_autoptr(GBytes) content = g_bytes_new(bytes, size);
    struct digest sum = digest_of(bytes, size);
    cache_put(cache, name, &sum, content);
}

static void keep_note(struct cache *cache, const struct digest *name, const struct digest *note) {
    g_mutex_lock(&cache->lock);
    g_hash_table_insert(cache->notes, g_strdup(name->hex), g_memdup2(note, sizeof *note));
    g_mutex_unlock(&cache->lock);
}

bool cache_get_note(struct cache *cache, const struct digest *name, struct digest *note) {
    g_mutex_lock(&cache->lock);
    const struct digest *known = g_hash_table_lookup(cache->notes, name->hex);
    if (known)
        *note = *known;
    g_mutex_unlock(&cache->lock);
    g_autoptr(GBytes) stored = known ? NULL : cache_get(cache, name);
    if (!stored || g_bytes_get_size(stored) != sizeof *note)
        return known;
    memcpy(note, g_bytes_get_data(stored, NULL), sizeof *note);
    keep_note(cache, name, note);
    return true;
}

void cache_put_note(struct cache *cache, const struct digest *name, const struct digest *note) {
    keep_note(cache, name, note);
    cache_put_copy(cache, name, note, sizeof *note);
}

void cache_flush(struct cache *cache) {
    g_mutex_lock(&cache->lock);
    save(cache, false);
    g_mutex_unlock(&cache->lock);
}

char *cache_close(struct cache *cache) {
    g_mutex_lock(&cache->lock);
    save(cache, true);
    g_mutex_unlock(&cache->lock);
    char *trouble =
        cache->unsaved
            ? g_strdup_printf("the cache in %s could not be written, so work may be done again", cache->dir)
            : NULL;
    disconnect(cache);
    g_array_unref(cache->pending);
    g_array_unref(cache->touched);
    g_hash_table_unref(cache->notes);
    g_free(cache->objects);
    g_free(cache->dir);
    g_free(cache);
    return trouble;
}
