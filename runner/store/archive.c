#include "runner/store/archive.h"

#include "runner/store/files.h"
#include "spec/text/digest.h"
#include "spec/version.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 128 << 10 };

struct packer {
    const struct run_folder *folder;
    struct archive *archive;
    GString *manifest, *block;
    struct sha256_ctx sum;
    gint64 size;
};

static bool fail_packing(const struct packer *packer, GError **error) {
    int cause = archive_errno(packer->archive);
    return fail(error, "cannot write %s: %s", packer->folder->archive,
                cause > 0 ? g_strerror(cause) : archive_error_string(packer->archive));
}

static bool begin_entry(struct packer *packer, const char *name, gint64 size, GError **error) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, g_get_real_time() / G_USEC_PER_SEC, 0);
    int result = archive_write_header(packer->archive, entry);
    archive_entry_free(entry);
    sha256_init(&packer->sum);
    return result >= ARCHIVE_WARN || fail_packing(packer, error);
}

static bool put_bytes(struct packer *packer, const char *bytes, size_t size, GError **error) {
    sha256_update(&packer->sum, size, (const uint8_t *)bytes);
    return !size || archive_write_data(packer->archive, bytes, size) == (la_ssize_t)size ||
           fail_packing(packer, error);
}

static void end_entry(struct packer *packer, const char *name) {
    json_put_text(packer->manifest, name, digest_finish(&packer->sum).hex);
}

static bool measure_line(void *data, G_GNUC_UNUSED const char *line, size_t size,
                         G_GNUC_UNUSED GError **error) {
    ((struct packer *)data)->size += (gint64)size + 1;
    return true;
}

static bool flush_block(struct packer *packer, GError **error) {
    bool ok = put_bytes(packer, packer->block->str, packer->block->len, error);
    g_string_truncate(packer->block, 0);
    return ok;
}

static bool put_line(void *data, const char *line, size_t size, GError **error) {
    struct packer *packer = data;
    g_string_append_c(g_string_append_len(packer->block, line, (gssize)size), '\n');
    return packer->block->len < BLOCK_SIZE || flush_block(packer, error);
}

static bool pack_events(struct packer *packer, struct journal *journal, GError **error) {
    bool ok = journal_read(journal, 0, measure_line, packer, error) &&
              begin_entry(packer, ARCHIVE_EVENTS, packer->size, error) &&
              journal_read(journal, 0, put_line, packer, error) && flush_block(packer, error);
    end_entry(packer, ARCHIVE_EVENTS);
    return ok;
}

static bool pack_file(struct packer *packer, const char *name, int fd, gint64 size, GError **error) {
    bool ok = begin_entry(packer, name, size, error);
    char *block = g_string_set_size(packer->block, BLOCK_SIZE)->str;
    while (ok && size > 0) {
        ssize_t got = read(fd, block, (size_t)MIN(size, BLOCK_SIZE));
        ok = got > 0 ? put_bytes(packer, block, (size_t)got, error)
                     : fail_errno(error, "cannot read %s/%s", packer->folder->path, name);
        size -= got;
    }
    end_entry(packer, name);
    return ok;
}

/* Only these are packed: the rest of a run's folder is its journal and working files. */
static const char *const packed[] = {STORE_REPORT, STORE_RESOLVED, STORE_PATCH, "plan",
                                     "prompts",    "logs",         "patches"};

bool archive_holds(const char *name) {
    size_t top = strcspn(name, "/");
    for (size_t i = 0; i < G_N_ELEMENTS(packed); i++)
        if (strlen(packed[i]) == top && strncmp(packed[i], name, top) == 0)
            return true;
    return g_str_has_prefix(name, STORE_BLOBS "/") && strlen(name + top) == sizeof(struct digest);
}

static bool pack_path(struct packer *packer, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(packer->folder->path, name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    struct stat status = {0};
    bool ok = fstat(fd, &status) == 0 || fail_errno(error, "cannot read %s", path);
    if (S_ISREG(status.st_mode))
        ok = pack_file(packer, name, fd, status.st_size, error);
    close(fd);
    if (!S_ISDIR(status.st_mode))
        return ok;
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    for (const char *child; folder && ok && (child = g_dir_read_name(folder));) {
        g_autofree char *child_name = g_build_filename(name, child, NULL);
        ok = g_str_has_suffix(child, FILES_DRAFT_SUFFIX) || pack_path(packer, child_name, error);
    }
    return folder && ok;
}

/* A blob that held a secret is not in the folder, and so is passed over. */
static bool pack_blob(struct packer *packer, GHashTable *seen, const struct version *version,
                      GError **error) {
    if (!version->mode || !g_hash_table_add(seen, (void *)version->digest.hex))
        return true;
    g_autofree char *name = g_build_filename(STORE_BLOBS, version->digest.hex, NULL),
                    *path = g_build_filename(packer->folder->path, name, NULL);
    struct stat status;
    return stat(path, &status) != 0 || status.st_size > ARCHIVE_FILE_LIMIT || pack_path(packer, name, error);
}

/* What a replay needs to put each change back. What commands built is left out. */
static bool pack_blobs(struct packer *packer, const struct run_state *state, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool ok = true;
    for (guint i = 0; ok && i < state->kept->len; i++)
        ok = pack_blob(packer, seen, &g_array_index(state->kept, struct edit, i).after, error);
    for (guint i = 0; i < state->changes->len; i++) {
        const struct change *change = state->changes->pdata[i];
        const struct node_state *author = state_node(state, change->node);
        for (const struct edit *edit = change->edits.items;
             ok && edit < change->edits.items + change->edits.count; edit++)
            if (!(edit->traits & EDIT_IGNORED) || (author && author->is_agent))
                ok = pack_blob(packer, seen, &edit->before, error) &&
                     pack_blob(packer, seen, &edit->after, error);
    }
    return ok;
}

static bool pack(struct packer *packer, const struct recorder *recorder, int fd, GError **error) {
    if (archive_write_set_format_gnutar(packer->archive) != ARCHIVE_OK ||
        archive_write_add_filter_zstd(packer->archive) != ARCHIVE_OK ||
        archive_write_set_filter_option(packer->archive, "zstd", "compression-level", "1") != ARCHIVE_OK ||
        archive_write_open_fd(packer->archive, fd) != ARCHIVE_OK)
        return fail_packing(packer, error);
    GString *manifest = packer->manifest;
    json_put_count(manifest, "format", ARCHIVE_FORMAT);
    json_put_text(manifest, "fleetrun", FLEETRUN_VERSION);
    json_put_text(manifest, "run", packer->folder->id);
    json_put_raw(manifest, "files", "{");
    bool ok = pack_events(packer, recorder->journal, error) && pack_blobs(packer, recorder->state, error);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(packed); i++)
        ok = pack_path(packer, packed[i], error);
    g_string_append(manifest, "}}\n");
    return ok && begin_entry(packer, ARCHIVE_MANIFEST, (gint64)manifest->len, error) &&
           put_bytes(packer, manifest->str, manifest->len, error) &&
           (archive_write_close(packer->archive) == ARCHIVE_OK || fail_packing(packer, error));
}

bool archive_run(const struct run_folder *folder, const struct recorder *recorder, GError **error) {
    g_autofree char *partial = g_build_filename(folder->path, "archive.partial", NULL);
    int fd = files_create(partial, O_WRONLY, error);
    if (fd < 0)
        return false;
    g_autoptr(GString) manifest = g_string_new("{");
    g_autoptr(GString) block = g_string_new(NULL);
    struct packer packer = {
        .folder = folder, .archive = archive_write_new(), .manifest = manifest, .block = block};
    bool ok = pack(&packer, recorder, fd, error);
    archive_write_free(packer.archive);
    close(fd);
    ok = ok &&
         (rename(partial, folder->archive) == 0 || fail_errno(error, "cannot write %s", folder->archive));
    if (!ok)
        unlink(partial);
    return ok;
}
