#include "runner/tree/blobs.h"

#include "runner/store/files.h"
#include "runner/store/hashing.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that names the folder of private blobs. A symlink might be followed by what uploads the run. */
#define PRIVATE_POINTER "private"
/* Ends the name of a private blob's masked twin. A resume may no longer know the secret. */
#define MASKED_SUFFIX ".masked"

bool blob_write(const char *folder, const struct digest *name, GBytes *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name->hex, NULL);
    return files_replace(path, files_subject(content).bytes, files_subject(content).size, error);
}

bool blob_is_intact(GBytes *content, const struct digest *sum) {
    struct digest actual;
    return hashing_digest(files_subject(content).bytes, files_subject(content).size, &actual) &&
           g_str_equal(actual.hex, sum->hex);
}

GBytes *blob_read(const char *folder, const struct digest *name, const struct digest *sum, GError **error) {
    g_autofree char *path = g_build_filename(folder, name->hex, NULL);
    g_autoptr(GBytes) content = files_map(path);
    if (content && blob_is_intact(content, sum))
        return g_steal_pointer(&content);
    if (!content || hashing_gives_up())
        fail_errno(error, "cannot read %s", path);
    else
        fail(error, "%s is damaged" HINT "run the plan again", path);
    return NULL;
}

bool blob_exists(const char *folder, const struct digest *name) {
    g_autofree char *path = g_build_filename(folder, name->hex, NULL);
    return access(path, F_OK) == 0;
}

void blob_remove(const char *folder, const struct digest *name) {
    g_autofree char *path = g_build_filename(folder, name->hex, NULL);
    if (!strchr(name->hex, '/'))
        unlink(path);
}

/* For a run's blobs, whose names say what is in them. */
static bool write_once(const char *folder, const struct digest *name, GBytes *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name->hex, NULL);
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size == files_subject(content).size)
        return true;
    g_mkdir_with_parents(folder, 0700); /* some of the files were private */
    return blob_write(folder, name, content, error);
}

/* NULL if the run has no private blobs. */
static char *private_folder(const char *blobs) {
    g_autofree char *pointer = g_build_filename(blobs, PRIVATE_POINTER, NULL);
    char *folder = NULL;
    g_file_get_contents(pointer, &folder, NULL, NULL);
    return folder;
}

static GBytes *load_private(const char *blobs, const struct digest *digest, const char *suffix) {
    g_autofree char *folder = private_folder(blobs),
                    *path = folder ? g_strconcat(folder, "/", digest->hex, suffix, NULL) : NULL;
    return path ? files_map(path) : NULL;
}

static bool store_private(const struct project *project, const struct digest *digest, GBytes *content,
                          GError **error) {
    g_autofree char *folder = g_strdup_printf("%s/blobs-%.16s", project->scratch,
                                              digest_of(project->blobs, strlen(project->blobs)).hex);
    g_autofree char *owner = g_build_filename(folder, BLOBS_OWNER, NULL),
                    *pointer = g_build_filename(project->blobs, PRIVATE_POINTER, NULL),
                    *path = g_build_filename(folder, digest->hex, NULL),
                    *twin = g_strconcat(path, MASKED_SUFFIX, NULL);
    g_mkdir_with_parents(project->blobs, 0700);
    if (!files_replace(pointer, folder, strlen(folder), error))
        return false;
    g_mkdir_with_parents(folder, 0700);
    (void)!symlink(project->blobs, owner);
    g_autoptr(GString) masked = mask_ends(project->mask, files_subject(content), files_subject(content).size);
    return files_replace(twin, masked->str, masked->len, error) &&
           write_once(folder, digest, content, error) && files_sync(path, error);
}

bool blob_store(const struct project *project, const struct digest *digest, GBytes *content, GError **error) {
    struct subject text = files_subject(content);
    g_autoptr(GBytes) private = load_private(project->blobs, digest, "");
    if (private && g_bytes_equal(private, content))
        return true;
    return mask_finds(project->mask, text) ? store_private(project, digest, content, error)
                                           : write_once(project->blobs, digest, content, error);
}

struct version blob_add(const struct project *project, unsigned mode, GBytes *content, GError **error) {
    struct digest digest = digest_of(files_subject(content).bytes, files_subject(content).size);
    return (struct version){blob_store(project, &digest, content, error) ? mode : 0, digest};
}

GBytes *blob_load(const char *blobs, const struct digest *digest, GError **error) {
    g_autofree char *private = blob_exists(blobs, digest) ? NULL : private_folder(blobs);
    return blob_read(private && blob_exists(private, digest) ? private : blobs, digest, digest, error);
}

GBytes *blob_load_masked(const struct project *project, const struct digest *digest, GError **error) {
    g_autoptr(GBytes) content =
        load_private(project->blobs, digest, MASKED_SUFFIX) ?: blob_load(project->blobs, digest, error);
    struct subject text = files_subject(content);
    return mask_finds(project->mask, text) ? g_string_free_to_bytes(mask_ends(project->mask, text, text.size))
                                           : g_steal_pointer(&content);
}

bool blob_is_at_hand(const char *blobs, const struct version *version) {
    return !version->mode || blob_exists(blobs, &version->digest);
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
