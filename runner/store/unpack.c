#include "runner/store/unpack.h"

#include "runner/store/archive.h"
#include "runner/store/files.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

enum { BLOCK_SIZE = 128 << 10, MAX_NAME_SHOWN_SIZE = 300, MAX_MEMBERS_NAMED = 20 };

struct unpacker {
    const char *path;
    const struct run_folder *folder; /* to write the members to, and */
    struct journal *journal;         /* the events; or both NULL */
    struct archive *archive;
    struct run_state *state;
    json_t *sums;
    GString *manifest, *line;
    char *block;
    gint64 size, members;
    bool bad_event; /* reported last: the manifest may show that a newer format is the cause */
};

static bool damaged(const struct unpacker *unpacker, GError **error, const char *what, const char *how) {
    g_autofree char *valid = g_utf8_make_valid(what, -1), *shown = text_one_line(valid, MAX_NAME_SHOWN_SIZE);
    return fail(error, "the archive %s is damaged: %s %s", unpacker->path, shown, how);
}

static bool take_line(struct unpacker *unpacker, GError **error) {
    struct event event;
    g_autoptr(json_t) object = event_parse(unpacker->line->str, unpacker->line->len, &event);
    g_string_truncate(unpacker->line, 0);
    unpacker->bad_event = !object || !state_apply(unpacker->state, &event);
    return unpacker->bad_event || !unpacker->journal || journal_append(unpacker->journal, &event, error);
}

static bool take_events(struct unpacker *unpacker, const char *bytes, size_t size, GError **error) {
    while (size && !unpacker->bad_event) {
        const char *newline = memchr(bytes, '\n', size);
        size_t taken = newline ? (size_t)(newline + 1 - bytes) : size;
        g_string_append_len(unpacker->line, bytes, (gssize)taken);
        unpacker->bad_event = unpacker->line->len > ARCHIVE_LINE_LIMIT;
        if (newline && !take_line(unpacker, error))
            return false;
        bytes += taken;
        size -= taken;
    }
    return true;
}

static bool read_member(struct unpacker *unpacker, const char *name, GError **error) {
    bool is_manifest = g_str_equal(name, ARCHIVE_MANIFEST), is_events = g_str_equal(name, ARCHIVE_EVENTS);
    g_autofree char *copy =
        unpacker->folder && archive_holds(name) ? g_build_filename(unpacker->folder->path, name, NULL) : NULL;
    g_auto(Descriptor) file = copy ? files_create(copy, O_WRONLY, error) : -1;
    if (copy && file < 0)
        return false;
    struct sha256_ctx sum;
    sha256_init(&sum);
    for (la_ssize_t size; (size = archive_read_data(unpacker->archive, unpacker->block, BLOCK_SIZE)) != 0;) {
        if (size < 0)
            return damaged(unpacker, error, name, "cannot be read");
        sha256_update(&sum, (size_t)size, (const uint8_t *)unpacker->block);
        if (is_manifest)
            g_string_append_len(unpacker->manifest, unpacker->block, size);
        if ((is_events && !take_events(unpacker, unpacker->block, (size_t)size, error)) ||
            (copy && !files_write_all(file, unpacker->block, (size_t)size, copy, error)))
            return false;
    }
    return json_object_set_new(unpacker->sums, name, json_string(digest_finish(&sum).hex)) == 0 ||
           damaged(unpacker, error, name, "is no UTF-8 name");
}

/* By its header alone, so that a member that is too large is refused before it is read. */
static bool admit(struct unpacker *unpacker, struct archive_entry *entry, const char *name, GError **error) {
    gint64 size = archive_entry_size(entry), limit = ARCHIVE_SIZE_LIMIT - unpacker->size;
    if (g_str_equal(name, ARCHIVE_MANIFEST) || g_str_equal(name, ARCHIVE_EVENTS))
        limit = MIN(limit, g_str_equal(name, ARCHIVE_EVENTS) ? ARCHIVE_EVENTS_LIMIT : ARCHIVE_LINE_LIMIT);
    if (!path_stays_inside(name))
        return damaged(unpacker, error, name, "would lie outside it");
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return damaged(unpacker, error, name, "is no plain file");
    if (json_object_get(unpacker->sums, name))
        return damaged(unpacker, error, name, "is in it twice");
    if (size < 0 || size > limit)
        return damaged(unpacker, error, name, "is past the limit on its unpacked size");
    unpacker->size += size;
    return true;
}

static bool read_members(struct unpacker *unpacker, GError **error) {
    archive_read_support_filter_zstd(unpacker->archive);
    archive_read_support_format_tar(unpacker->archive);
    /* Else members after the end mark would go unverified, though other tools may unpack them. */
    archive_read_set_format_option(unpacker->archive, "tar", "read_concatenated_archives", "1");
    int result = archive_read_open_filename(unpacker->archive, unpacker->path, BLOCK_SIZE);
    for (struct archive_entry *entry; result >= ARCHIVE_WARN;) {
        result = archive_read_next_header(unpacker->archive, &entry);
        if (result == ARCHIVE_EOF)
            return true;
        if (++unpacker->members > ARCHIVE_MEMBER_LIMIT)
            return damaged(unpacker, error, "its number of members", "is past the limit");
        if (result == ARCHIVE_RETRY)
            break;
        if (result < ARCHIVE_WARN || archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        const char *name = archive_entry_pathname(entry) ?: "";
        name += g_str_has_prefix(name, "./") ? 2 : 0;
        if (!admit(unpacker, entry, name, error) || !read_member(unpacker, name, error))
            return false;
    }
    return fail(error, "the archive %s is damaged, or is no .tar.zst: %s", unpacker->path,
                archive_error_string(unpacker->archive) ?: "it ends early");
}

static bool verify_events(const struct unpacker *unpacker, const json_t *manifest, GError **error) {
    const struct run_state *state = unpacker->state;
    g_autofree char *where = g_strdup_printf("is no sequence of events, from line %ld", state->seq + 1);
    if (unpacker->bad_event || unpacker->line->len || !state->seq)
        return damaged(unpacker, error, ARCHIVE_EVENTS, where);
    return (store_is_id(state->id) && g_strcmp0(json_text(manifest, "run"), state->id) == 0) ||
           damaged(unpacker, error, ARCHIVE_MANIFEST, "does not name the run that the events are of");
}

static void note_damage(GString *list, int *count, const char *name, const char *how) {
    g_autofree char *shown = text_one_line(name, MAX_NAME_SHOWN_SIZE);
    if (++*count <= MAX_MEMBERS_NAMED)
        g_string_append_printf(list, "%s%s %s", list->len ? "; " : "", shown, how);
}

static bool verify_members(const struct unpacker *unpacker, json_t *listed, GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    int count = 0;
    const char *name;
    json_t *sum;
    json_object_foreach(listed, name, sum) {
        const json_t *found = json_object_get(unpacker->sums, name);
        if (!json_equal(found, sum))
            note_damage(list, &count, name, found ? "does not match its sum" : "is missing");
    }
    json_object_foreach(unpacker->sums, name, sum) {
        if (!json_object_get(listed, name) && !g_str_equal(name, ARCHIVE_MANIFEST))
            note_damage(list, &count, name, "is not in the manifest");
    }
    if (count > MAX_MEMBERS_NAMED)
        g_string_append_printf(list, "; and %d more", count - MAX_MEMBERS_NAMED);
    return !count || fail(error, "the archive %s is damaged: %s", unpacker->path, list->str);
}

static bool verify(const struct unpacker *unpacker, GError **error) {
    g_autoptr(json_t) manifest = json_loadb(unpacker->manifest->str, unpacker->manifest->len, 0, NULL);
    gint64 format = json_count(manifest, "format");
    if (format < 1)
        return damaged(unpacker, error, ARCHIVE_MANIFEST, "is missing or unreadable");
    if (format > ARCHIVE_FORMAT)
        return fail(error,
                    "the archive %s has format %ld, newer than the %d that this fleetrun reads" HINT
                    "upgrade fleetrun",
                    unpacker->path, format, ARCHIVE_FORMAT);
    if (!verify_members(unpacker, json_object_get(manifest, "files"), error))
        return false;
    return verify_events(unpacker, manifest, error);
}

static struct run_state *unpack(struct unpacker unpacker, struct digest *report, GError **error) {
    g_autoptr(json_t) sums = unpacker.sums = json_object();
    G_GNUC_UNUSED g_autoptr(GString) manifest = unpacker.manifest = g_string_new(NULL);
    G_GNUC_UNUSED g_autoptr(GString) line = unpacker.line = g_string_new(NULL);
    G_GNUC_UNUSED g_autofree char *block = unpacker.block = g_malloc(BLOCK_SIZE);
    unpacker.archive = archive_read_new();
    unpacker.state = state_new();
    if (!read_members(&unpacker, error) || !verify(&unpacker, error))
        g_clear_pointer(&unpacker.state, state_free);
    archive_read_free(unpacker.archive);
    if (report)
        g_strlcpy(report->hex, json_text(sums, STORE_REPORT) ?: "", sizeof report->hex);
    return unpacker.state;
}

struct run_state *unpack_state_and_sum(const char *path, struct digest *report, GError **error) {
    return unpack((struct unpacker){.path = path}, report, error);
}

struct run_state *unpack_state(const char *path, GError **error) {
    return unpack_state_and_sum(path, NULL, error);
}

struct run_folder *unpack_run(const char *path, const char *root, GError **error) {
    struct run_state *state = unpack_state(path, error);
    if (!state)
        return NULL;
    g_autoptr(RunFolder) folder = store_run(root, state->id);
    state_free(state);
    g_autoptr(Journal) journal = files_make_parent(folder->journal, error)
                                     ? journal_open(folder->journal, JOURNAL_CREATE, error)
                                     : NULL;
    state = journal
                ? unpack((struct unpacker){.path = path, .folder = folder, .journal = journal}, NULL, error)
                : NULL;
    if (!state)
        return NULL;
    state_free(state);
    return journal_commit(journal, error) ? g_steal_pointer(&folder) : NULL;
}
