#include "runner/store/unpack.h"

#include "runner/store/archive.h"
#include "spec/text/digest.h"
#include "spec/text/failure.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

enum { BLOCK_SIZE = 128 << 10 };

struct unpacker {
    const char *path;
    struct archive *archive;
    struct run_state *state;
    json_t *sums;
    GString *manifest, *line;
    bool bad_event; /* reported last: the manifest may show that a newer format is the cause */
};

static bool damaged(const struct unpacker *unpacker, GError **error, const char *what, const char *how) {
    return fail(error, "the archive %s is damaged: %s %s", unpacker->path, what, how);
}

static void take_events(struct unpacker *unpacker, const char *bytes, size_t size) {
    while (size && !unpacker->bad_event) {
        const char *newline = memchr(bytes, '\n', size);
        size_t taken = newline ? (size_t)(newline + 1 - bytes) : size;
        g_string_append_len(unpacker->line, bytes, (gssize)taken);
        unpacker->bad_event =
            newline ? !state_apply_line(unpacker->state, unpacker->line->str, unpacker->line->len)
                    : unpacker->line->len > ARCHIVE_LINE_LIMIT;
        if (newline)
            g_string_truncate(unpacker->line, 0);
        bytes += taken;
        size -= taken;
    }
}

static bool read_member(struct unpacker *unpacker, const char *name, GError **error) {
    bool is_manifest = g_str_equal(name, ARCHIVE_MANIFEST), is_events = g_str_equal(name, ARCHIVE_EVENTS);
    g_autofree char *block = g_malloc(BLOCK_SIZE);
    struct sha256_ctx sum;
    sha256_init(&sum);
    for (la_ssize_t size; (size = archive_read_data(unpacker->archive, block, BLOCK_SIZE)) != 0;) {
        if (size < 0 || unpacker->manifest->len > ARCHIVE_LINE_LIMIT)
            return damaged(unpacker, error, name, "cannot be read");
        sha256_update(&sum, (size_t)size, (const uint8_t *)block);
        if (is_manifest)
            g_string_append_len(unpacker->manifest, block, size);
        else if (is_events)
            take_events(unpacker, block, (size_t)size);
    }
    if (json_object_get(unpacker->sums, name))
        return damaged(unpacker, error, name, "is in it twice");
    return is_manifest ||
           json_object_set_new(unpacker->sums, name, json_string(digest_finish(&sum).hex)) == 0 ||
           damaged(unpacker, error, "a member's name", "is not UTF-8");
}

static bool read_members(struct unpacker *unpacker, GError **error) {
    archive_read_support_filter_zstd(unpacker->archive);
    archive_read_support_format_tar(unpacker->archive);
    int result = archive_read_open_filename(unpacker->archive, unpacker->path, BLOCK_SIZE);
    for (struct archive_entry *entry; result >= ARCHIVE_WARN;) {
        result = archive_read_next_header(unpacker->archive, &entry);
        if (result == ARCHIVE_EOF)
            return true;
        if (result < ARCHIVE_WARN || archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        const char *name = archive_entry_pathname(entry) ?: "";
        if (!read_member(unpacker, name + (g_str_has_prefix(name, "./") ? 2 : 0), error))
            return false;
    }
    return fail(error, "the archive %s is damaged, or is no .tar.zst: %s", unpacker->path,
                archive_error_string(unpacker->archive) ?: "it ends early");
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
    const char *name;
    json_t *sum, *listed = json_object_get(manifest, "files");
    json_object_foreach(listed, name, sum) {
        const json_t *found = json_object_get(unpacker->sums, name);
        if (!json_equal(found, sum))
            return damaged(unpacker, error, name, found ? "does not match its sum" : "is missing");
    }
    json_object_foreach(unpacker->sums, name, sum) {
        if (!json_object_get(listed, name))
            return damaged(unpacker, error, name, "is not in the manifest");
    }
    return (!unpacker->bad_event && !unpacker->line->len && unpacker->state->seq) ||
           damaged(unpacker, error, ARCHIVE_EVENTS, "is no sequence of events");
}

struct run_state *unpack_state(const char *path, GError **error) {
    g_autoptr(json_t) sums = json_object();
    g_autoptr(GString) manifest = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    struct unpacker unpacker = {path, archive_read_new(), state_new(), sums, manifest, line, false};
    if (!read_members(&unpacker, error) || !verify(&unpacker, error))
        g_clear_pointer(&unpacker.state, state_free);
    archive_read_free(unpacker.archive);
    return unpacker.state;
}
