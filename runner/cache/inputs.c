#include "runner/cache/inputs.h"

#include "runner/store/files.h"

#include <string.h>
#include <unistd.h>

/* Reading a smaller file takes no longer than looking up what it was. */
enum { SMALLEST_REMEMBERED = 64 << 10, SETTLED_SECONDS = 2 };

struct survey {
    const struct memo_site *site;
    GTree *inputs;
    bool stamps_only, failed;
};

static int by_path(const void *left, const void *right, G_GNUC_UNUSED void *unused) {
    return strcmp(left, right);
}

GTree *path_tree_new(GDestroyNotify free_value) {
    return g_tree_new_full(by_path, NULL, g_free, free_value);
}

static struct digest stamp_of(const struct stat *status) {
    gint64 facts[] = {(gint64)status->st_dev, (gint64)status->st_ino,  status->st_size,
                      status->st_ctim.tv_sec, status->st_ctim.tv_nsec, status->st_mtim.tv_sec,
                      status->st_mtim.tv_nsec};
    return digest_of(facts, sizeof facts);
}

/* A large file is not read again while its stamp stands. No one can set a ctime, so no edit hides behind it.
 */
static bool digest_file(const struct memo_site *site, const char *path, const struct stat *status,
                        struct input *input) {
    bool remembers = status->st_size >= SMALLEST_REMEMBERED;
    g_autoptr(GBytes) known = remembers ? cache_get(site->cache, &input->stamp) : NULL;
    if (known && g_bytes_get_size(known) == sizeof input->digest) {
        memcpy(&input->digest, g_bytes_get_data(known, NULL), sizeof input->digest);
        return true;
    }
    g_auto(Descriptor) file = openat(site->tree, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct sha256_ctx sum;
    sha256_init(&sum);
    uint8_t block[32 << 10];
    ssize_t size = -1;
    while (file >= 0 && (size = read(file, block, sizeof block)) > 0)
        sha256_update(&sum, (size_t)size, block);
    input->digest = digest_finish(&sum);
    if (!size && remembers && status->st_ctime < g_get_real_time() / G_USEC_PER_SEC - SETTLED_SECONDS) {
        g_autoptr(GBytes) note = g_bytes_new(&input->digest, sizeof input->digest);
        struct digest note_sum = digest_of(&input->digest, sizeof input->digest);
        cache_put(site->cache, &input->stamp, &note_sum, note);
    }
    return !size;
}

static void add_input(void *data, const char *path, const struct stat *status) {
    struct survey *survey = data;
    if (!S_ISREG(status->st_mode) || g_tree_lookup(survey->inputs, path))
        return;
    struct input input = {.executable = status->st_mode & S_IXUSR, .stamp = stamp_of(status)};
    survey->failed |= !survey->stamps_only && !digest_file(survey->site, path, status, &input);
    g_tree_insert(survey->inputs, g_strdup(path), g_memdup2(&input, sizeof input));
}

static GTree *take_survey(const struct memo_site *site, struct globs globs, bool stamps_only) {
    struct survey survey = {site, path_tree_new(g_free), stamps_only, false};
    for (int i = 0; i < globs.count; i++)
        glob_walk(&(struct glob_walk){site->tree, true, true, site->skipped, add_input, &survey},
                  globs.items[i]);
    if (survey.failed)
        g_clear_pointer(&survey.inputs, g_tree_unref);
    return survey.inputs;
}

GTree *inputs_read(const struct memo_site *site, struct globs globs) {
    return take_survey(site, globs, false);
}

GTree *inputs_stamp(const struct memo_site *site, struct globs globs) {
    return take_survey(site, globs, true);
}

void inputs_overlay(GTree *inputs, struct globs globs, struct edits edits) {
    for (const struct edit *edit = edits.items; edits.count && edit < edits.items + edits.count; edit++) {
        if (!globs_match(globs, edit->path))
            continue;
        struct input input = {.digest = edit->after.digest, .executable = edit->after.mode & S_IXUSR};
        if (edit->after.mode)
            g_tree_insert(inputs, g_strdup(edit->path), g_memdup2(&input, sizeof input));
        else
            g_tree_remove(inputs, edit->path);
    }
}

static bool all_found_in(GTree *some, GTree *others, struct globs excused) {
    for (GTreeNode *each = g_tree_node_first(some); each; each = g_tree_node_next(each)) {
        const struct input *one = g_tree_node_value(each),
                           *other = g_tree_lookup(others, g_tree_node_key(each));
        if ((!other || strcmp(one->stamp.hex, other->stamp.hex) != 0) &&
            !globs_match(excused, g_tree_node_key(each)))
            return false;
    }
    return true;
}

bool inputs_unchanged(const struct memo_site *site, struct globs globs, GTree *before, struct globs written) {
    g_autoptr(GTree) now = inputs_stamp(site, globs);
    return now && all_found_in(before, now, written) && all_found_in(now, before, written);
}

GTree *inputs_copy(GTree *inputs) {
    GTree *copy = path_tree_new(g_free);
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each))
        g_tree_insert(copy, g_strdup(g_tree_node_key(each)),
                      g_memdup2(g_tree_node_value(each), sizeof(struct input)));
    return copy;
}
