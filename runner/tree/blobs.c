#include "runner/tree/blobs.h"

#include "runner/store/files.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that names the folder of private blobs. A symlink might be followed by what uploads the run. */
#define PRIVATE_POINTER "private"
/* Ends the name of a private blob's masked twin. A resume may no longer know the secret. */
#define MASKED_SUFFIX ".masked"

static bool write_blob(const char *folder, const char *name, const void *bytes, size_t size, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size == size)
        return true;
    g_mkdir_with_parents(folder, 0700); /* some of the files were private */
    return files_replace(path, bytes, size, error);
}

static GBytes *load_private(const char *blobs, const struct digest *digest, const char *suffix) {
    g_autofree char *pointer = g_build_filename(blobs, PRIVATE_POINTER, NULL), *folder = NULL;
    g_autofree char *path = g_file_get_contents(pointer, &folder, NULL, NULL)
                                ? g_strconcat(folder, "/", digest->hex, suffix, NULL)
                                : NULL;
    return path ? files_map(path) : NULL;
}

static bool store_private(const struct project *project, const struct digest *digest, struct subject text,
                          GError **error) {
    g_autofree char *folder = g_strdup_printf("%s/blobs-%.16s", project->scratch,
                                              digest_of(project->blobs, strlen(project->blobs)).hex);
    g_autofree char *owner = g_build_filename(folder, BLOBS_OWNER, NULL),
                    *path = g_build_filename(folder, digest->hex, NULL),
                    *twin = g_strconcat(digest->hex, MASKED_SUFFIX, NULL);
    if (!write_blob(project->blobs, PRIVATE_POINTER, folder, strlen(folder), error))
        return false;
    g_mkdir_with_parents(folder, 0700);
    (void)!symlink(project->blobs, owner);
    g_autoptr(GString) masked = mask_ends(project->mask, text, text.size);
    return write_blob(folder, twin, masked->str, masked->len, error) &&
           write_blob(folder, digest->hex, text.bytes, text.size, error) && files_sync(path, error);
}

bool blob_store(const struct project *project, const struct digest *digest, GBytes *content, GError **error) {
    struct subject text = files_subject(content);
    g_autoptr(GBytes) private = load_private(project->blobs, digest, "");
    if (private && g_bytes_equal(private, content))
        return true;
    return mask_finds(project->mask, text)
               ? store_private(project, digest, text, error)
               : write_blob(project->blobs, digest->hex, text.bytes, text.size, error);
}

struct version blob_add(const struct project *project, unsigned mode, GBytes *content, GError **error) {
    struct digest digest = digest_of(files_subject(content).bytes, files_subject(content).size);
    return (struct version){blob_store(project, &digest, content, error) ? mode : 0, digest};
}

GBytes *blob_load(const char *blobs, const struct digest *digest, GError **error) {
    g_autofree char *path = g_build_filename(blobs, digest->hex, NULL);
    g_autoptr(GBytes) content = files_map(path) ?: load_private(blobs, digest, "");
    if (!content)
        fail_errno(error, "cannot read %s", path);
    else if (strcmp(digest_of(g_bytes_get_data(content, NULL), g_bytes_get_size(content)).hex, digest->hex) !=
             0)
        fail(error, "%s is damaged" HINT "run the plan again", path);
    else
        return g_steal_pointer(&content);
    return NULL;
}

GBytes *blob_load_masked(const struct project *project, const struct digest *digest, GError **error) {
    g_autoptr(GBytes) content =
        load_private(project->blobs, digest, MASKED_SUFFIX) ?: blob_load(project->blobs, digest, error);
    struct subject text = files_subject(content);
    return mask_finds(project->mask, text) ? g_string_free_to_bytes(mask_ends(project->mask, text, text.size))
                                           : g_steal_pointer(&content);
}

bool blob_is_at_hand(const char *blobs, const struct version *version) {
    g_autofree char *path = g_build_filename(blobs, version->digest.hex, NULL);
    return !version->mode || access(path, F_OK) == 0;
}

bool blobs_sync(const char *blobs, struct edits edits, GError **error) {
    if (edits.count > MAX_SYNCED_SINGLY) {
        g_auto(Descriptor) folder = files_open_folder(AT_FDCWD, blobs);
        return syncfs(folder) == 0 || fail_errno(error, "cannot save %s", blobs);
    }
    for (size_t i = 0; i < 2 * edits.count; i++) {
        const struct version *version = i % 2 ? &edits.items[i / 2].before : &edits.items[i / 2].after;
        g_autofree char *path = g_build_filename(blobs, version->digest.hex, NULL);
        if (version->mode && !files_sync(path, error))
            return false;
    }
    return !edits.count || files_sync(blobs, error);
}
