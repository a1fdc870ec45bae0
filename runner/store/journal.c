#include "runner/store/journal.h"

#include "runner/store/files.h"
#include "spec/event/state.h"

#include <errno.h>
#include <sqlite3.h>

enum { BUSY_MILLISECONDS = 5000, BATCH_SIZE = 256 << 10 };

struct row {
    gint64 seq;
    enum event_type type;
    size_t size;
};

struct journal {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *insert, *begin, *commit;
    /* Events wait here, for a batch of inserts costs half of what they do between the starts of processes. */
    GString *lines;
    GArray *rows;
};

typedef sqlite3_stmt Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sqlite3_finalize)

static bool fail_in(const struct journal *journal, GError **error) {
    int code = sqlite3_errcode(journal->db), cause = sqlite3_system_errno(journal->db) ?: errno;
    bool from_system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return fail(error, "the journal %s is damaged: %s" JOURNAL_DAMAGE_HINT, journal->path,
                    sqlite3_errmsg(journal->db));
    return fail(error, "cannot use the journal %s: %s", journal->path,
                from_system || code == SQLITE_FULL ? g_strerror(from_system ? cause : ENOSPC)
                                                   : sqlite3_errmsg(journal->db));
}

static sqlite3_stmt *prepare(const struct journal *journal, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(journal->db, sql, -1, &statement, NULL);
    return statement;
}

static bool execute(const struct journal *journal, sqlite3_stmt *statement, GError **error) {
    bool ok = sqlite3_step(statement) == SQLITE_DONE || fail_in(journal, error);
    sqlite3_reset(statement);
    return ok;
}

static bool check_format(const struct journal *journal, GError **error) {
    g_autoptr(Statement) query = prepare(journal, "PRAGMA user_version");
    if (!query || sqlite3_step(query) != SQLITE_ROW)
        return fail_in(journal, error);
    int format = sqlite3_column_int(query, 0);
    return format <= JOURNAL_FORMAT ||
           fail(error,
                "the journal %s has format %d, newer than the %d that this fleetrun reads" HINT
                "upgrade fleetrun",
                journal->path, format, JOURNAL_FORMAT);
}

static bool prepare_to_write(struct journal *journal, bool create, GError **error) {
    g_autofree char *schema = g_strdup_printf(
        "PRAGMA journal_mode = WAL; BEGIN; PRAGMA user_version = %d;"
        "CREATE TABLE events (seq INTEGER PRIMARY KEY, type TEXT NOT NULL, json TEXT NOT NULL); COMMIT",
        JOURNAL_FORMAT);
    if (sqlite3_exec(journal->db, "PRAGMA synchronous = OFF", NULL, NULL, NULL) != SQLITE_OK ||
        (create && sqlite3_exec(journal->db, schema, NULL, NULL, NULL) != SQLITE_OK))
        return fail_in(journal, error);
    journal->begin = prepare(journal, "BEGIN");
    journal->commit = prepare(journal, "COMMIT");
    journal->insert = prepare(journal, "INSERT INTO events VALUES (?, ?, ?)");
    return journal->insert || fail_in(journal, error);
}

struct journal *journal_open(const char *path, enum journal_mode mode, GError **error) {
    g_autoptr(Journal) journal = g_new0(struct journal, 1);
    journal->path = g_strdup(path);
    journal->lines = g_string_new(NULL);
    journal->rows = g_array_new(false, false, sizeof(struct row));
    /* Readers ask to write too, so that the last one to leave can tidy the write-ahead log away. */
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_READWRITE |
                (mode == JOURNAL_CREATE ? SQLITE_OPEN_CREATE : 0);
    g_autofree char *uri = files_database_uri(path, mode == JOURNAL_GLANCE);
    if (sqlite3_open_v2(uri, &journal->db, flags, NULL) != SQLITE_OK) {
        fail_in(journal, error);
        return NULL;
    }
    sqlite3_busy_timeout(journal->db, BUSY_MILLISECONDS);
    bool ok = (mode == JOURNAL_CREATE || check_format(journal, error)) &&
              (mode == JOURNAL_READ || mode == JOURNAL_GLANCE ||
               prepare_to_write(journal, mode == JOURNAL_CREATE, error));
    return ok ? g_steal_pointer(&journal) : NULL;
}

void journal_close(struct journal *journal) {
    sqlite3_finalize(journal->insert);
    sqlite3_finalize(journal->begin);
    sqlite3_finalize(journal->commit);
    sqlite3_close(journal->db);
    g_string_free(journal->lines, true);
    g_array_unref(journal->rows);
    g_free(journal->path);
    g_free(journal);
}

static bool insert_rows(struct journal *journal, GError **error) {
    bool ok = !journal->rows->len || !sqlite3_get_autocommit(journal->db) ||
              execute(journal, journal->begin, error);
    const char *line = journal->lines->str;
    for (guint i = 0; ok && i < journal->rows->len; i++) {
        const struct row *row = &g_array_index(journal->rows, struct row, i);
        sqlite3_bind_int64(journal->insert, 1, row->seq);
        sqlite3_bind_text(journal->insert, 2, event_type_name(row->type), -1, SQLITE_STATIC);
        sqlite3_bind_text64(journal->insert, 3, line, row->size, SQLITE_STATIC, SQLITE_UTF8);
        ok = execute(journal, journal->insert, error);
        line += row->size;
    }
    g_string_truncate(journal->lines, 0);
    g_array_set_size(journal->rows, 0);
    return ok;
}

bool journal_append(struct journal *journal, const struct event *event, GError **error) {
    size_t start = journal->lines->len;
    event_encode(event, journal->lines);
    struct row row = {event->seq, event->type, journal->lines->len - start};
    g_array_append_val(journal->rows, row);
    /* A long event may be fetched before the next commit. */
    return (journal->lines->len < BATCH_SIZE && row.size < MAX_KEPT_OUTPUT_SIZE) ||
           insert_rows(journal, error);
}

bool journal_commit(struct journal *journal, GError **error) {
    return insert_rows(journal, error) &&
           (sqlite3_get_autocommit(journal->db) || execute(journal, journal->commit, error));
}

bool journal_make_durable(struct journal *journal, GError **error) {
    if (!journal_commit(journal, error))
        return false;
    if (sqlite3_exec(journal->db, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint", NULL, NULL, NULL) !=
        SQLITE_OK)
        return fail_in(journal, error);
    g_autofree char *folder = g_path_get_dirname(journal->path), *runs = g_path_get_dirname(folder);
    return files_sync(folder, error) && files_sync(runs, error);
}

bool journal_sync(const struct journal *journal, GError **error) {
    g_autofree char *log = g_strconcat(journal->path, "-wal", NULL); /* SQLite keeps no lock on this file */
    return files_sync(log, error);
}

bool journal_has_moved(const struct journal *journal) {
    int moved = 0;
    sqlite3_file_control(journal->db, NULL, SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

bool journal_restore(struct journal *journal, GError **error) {
    g_autoptr(Statement) copy = prepare(journal, "VACUUM INTO ?");
    sqlite3_bind_text(copy, 1, journal->path, -1, SQLITE_STATIC);
    return execute(journal, copy, error);
}

bool journal_read(struct journal *journal, gint64 after_seq, journal_visitor *visit, void *data,
                  GError **error) {
    g_autoptr(Statement) query = prepare(journal, "SELECT json FROM events WHERE seq > ? ORDER BY seq");
    if (!query)
        return fail_in(journal, error);
    sqlite3_bind_int64(query, 1, after_seq);
    for (;;) {
        int result = sqlite3_step(query);
        if (result != SQLITE_ROW)
            return result == SQLITE_DONE || fail_in(journal, error);
        const char *line = sqlite3_column_blob(query, 0) ?: "";
        if (!visit(data, line, (size_t)sqlite3_column_bytes(query, 0), error))
            return false;
    }
}

static json_t *parse_row(sqlite3_stmt *query, struct event *event) {
    const char *line = sqlite3_column_blob(query, 0) ?: "";
    return event_parse(line, (size_t)sqlite3_column_bytes(query, 0), event);
}

json_t *journal_fetch(struct journal *journal, gint64 seq, struct event *event, GError **error) {
    g_autoptr(Statement) query =
        prepare(journal, "SELECT json FROM events WHERE seq <= ? ORDER BY seq DESC LIMIT 1");
    int result = query && sqlite3_bind_int64(query, 1, seq) == SQLITE_OK ? sqlite3_step(query) : SQLITE_ERROR;
    g_autoptr(json_t) object = result == SQLITE_ROW ? parse_row(query, event) : NULL;
    if (object && (event->seq == seq || seq == JOURNAL_LAST))
        return g_steal_pointer(&object);
    if (result == SQLITE_ROW || result == SQLITE_DONE)
        fail(error, "the journal %s is damaged at event %ld" JOURNAL_DAMAGE_HINT, journal->path, seq);
    else
        fail_in(journal, error);
    return NULL;
}

void journal_search(struct journal *journal, enum event_type type, const char *text,
                    void (*visit)(void *data, const struct event *event), void *data) {
    g_autoptr(Statement) query =
        prepare(journal, "SELECT json FROM events WHERE type = ? AND instr(json, ?)");
    if (!query)
        return;
    sqlite3_bind_text(query, 1, event_type_name(type), -1, SQLITE_STATIC);
    sqlite3_bind_text(query, 2, text, -1, SQLITE_STATIC);
    while (sqlite3_step(query) == SQLITE_ROW) {
        struct event event;
        g_autoptr(json_t) object = parse_row(query, &event);
        if (object && event.type == type)
            visit(data, &event);
    }
}
