#include "runner/cache/inputs.h"

#include "runner/cache/outputs.h"
#include "runner/store/files.h"
#include "runner/store/hashing.h"
#include "runner/tree/index.h"

#include <string.h>
#include <unistd.h>

/* Reading a smaller file takes no longer than looking up what it was. */
enum { SMALLEST_REMEMBERED = 64 << 10 };

struct survey {
    const struct cache_context *context;
    GTree *inputs;
    bool stamps_only, failed;
};

static int by_path(const void *left, const void *right, G_GNUC_UNUSED void *unused) {
    return strcmp(left, right);
}

GTree *path_tree_new(GDestroyNotify free_value) {
    return g_tree_new_full(by_path, NULL, g_free, free_value);
}

/* With `remembers`, the file is not read again while its stamp stands. */
static bool digest_file(const struct cache_context *context, const char *path, const struct stat *status,
                        bool remembers, struct input *input) {
    if (remembers && cache_get_note(context->cache, &input->stamp, &input->digest))
        return true;
    bool is_lasting = remembers && stamp_name_is_lasting(status);
    g_auto(Descriptor) file = openat(context->tree, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool ok = file >= 0 && hashing_digest_file(file, &input->digest);
    if (ok && is_lasting)
        cache_put_note(context->cache, &input->stamp, &input->digest);
    return ok;
}

struct digest inputs_digest_file(const struct cache_context *context, const char *path) {
    struct stat status;
    if (fstatat(context->tree, path, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return (struct digest){""};
    struct input input = {.stamp = stamp_name(&status)};
    return digest_file(context, path, &status, true, &input) ? input.digest : (struct digest){""};
}

static void add_input(void *data, const char *path, const struct stat *status) {
    struct survey *survey = data;
    if (!S_ISREG(status->st_mode) || g_tree_lookup(survey->inputs, path))
        return;
    struct input input = {.executable = status->st_mode & S_IXUSR, .stamp = stamp_name(status)};
    survey->failed |= !survey->stamps_only && !digest_file(survey->context, path, status,
                                                           status->st_size >= SMALLEST_REMEMBERED, &input);
    g_tree_insert(survey->inputs, g_strdup(path), g_memdup2(&input, sizeof input));
}

static GTree *take_survey(const struct cache_context *context, struct globs globs, bool stamps_only) {
    struct survey survey = {context, path_tree_new(g_free), stamps_only, false};
    globs_walk(&(struct glob_walk){context->tree, true, true, context->skipped, add_input, &survey}, globs);
    if (survey.failed)
        g_clear_pointer(&survey.inputs, g_tree_unref);
    return survey.inputs;
}

GTree *inputs_read(const struct cache_context *context, struct globs globs) {
    return take_survey(context, globs, false);
}

GTree *inputs_stamp(const struct cache_context *context, struct globs globs) {
    return take_survey(context, globs, true);
}

void inputs_overlay(GTree *inputs, struct globs globs, struct edits edits) {
    for (const struct edit *edit = edits.items; edits.count && edit < edits.items + edits.count; edit++) {
        if (S_ISDIR(edit->after.mode) || output_is_target(edit->path) || !globs_match(globs, edit->path))
            continue;
        struct input input = {.digest = edit->after.digest, .executable = edit->after.mode & S_IXUSR};
        if (edit->after.mode)
            g_tree_insert(inputs, g_strdup(edit->path), g_memdup2(&input, sizeof input));
        else
            g_tree_remove(inputs, edit->path);
    }
}

bool inputs_same_stamp(GTree *some, GTree *others, const char *path) {
    const struct input *one = g_tree_lookup(some, path), *other = g_tree_lookup(others, path);
    return one && other && g_str_equal(one->stamp.hex, other->stamp.hex);
}

static bool all_found_in(GTree *some, GTree *others, struct globs excused) {
    for (GTreeNode *each = g_tree_node_first(some); each; each = g_tree_node_next(each))
        if (!inputs_same_stamp(some, others, g_tree_node_key(each)) &&
            !globs_match(excused, g_tree_node_key(each)))
            return false;
    return true;
}

bool inputs_unchanged(const struct cache_context *context, struct globs globs, GTree *before,
                      struct globs written) {
    g_autoptr(GTree) now = inputs_stamp(context, globs);
    return now && all_found_in(before, now, written) && all_found_in(now, before, written);
}

GTree *inputs_copy(GTree *inputs) {
    GTree *copy = path_tree_new(g_free);
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each))
        g_tree_insert(copy, g_strdup(g_tree_node_key(each)),
                      g_memdup2(g_tree_node_value(each), sizeof(struct input)));
    return copy;
}

/* Each file is its digest, `x` or `-`, and its path, ended by a NUL. */
static GString *list_inputs(GTree *inputs) {
    GString *listing = g_string_sized_new(128);
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each)) {
        const struct input *input = g_tree_node_value(each);
        g_string_append_c(g_string_append(listing, input->digest.hex), input->executable ? 'x' : '-');
        g_string_append_c(g_string_append(listing, g_tree_node_key(each)), '\0');
    }
    return listing;
}

struct digest inputs_digest(GTree *inputs) {
    g_autoptr(GString) listing = list_inputs(inputs);
    return digest_of(listing->str, listing->len);
}

void inputs_remember(struct cache *cache, GTree *inputs) {
    g_autoptr(GBytes) listing = g_string_free_to_bytes(list_inputs(inputs));
    struct digest digest = digest_of(files_subject(listing).bytes, files_subject(listing).size);
    cache_put(cache, &digest, &digest, listing);
}

GTree *inputs_recall(struct cache *cache, const struct digest *digest) {
    g_autoptr(GBytes) listing = cache_get(cache, digest);
    if (!listing)
        return NULL;
    GTree *inputs = path_tree_new(g_free);
    const size_t path_offset = sizeof digest->hex;
    const char *line = files_subject(listing).bytes, *end = line + files_subject(listing).size;
    for (; (size_t)(end - line) > path_offset && !end[-1];
         line += path_offset + strlen(line + path_offset) + 1) {
        struct input input = {.executable = line[path_offset - 1] == 'x'};
        memcpy(input.digest.hex, line, path_offset - 1);
        g_tree_insert(inputs, g_strdup(line + path_offset), g_memdup2(&input, sizeof input));
    }
    return inputs;
}

GPtrArray *inputs_compare(GTree *before, GTree *now) {
    GPtrArray *paths = g_ptr_array_new();
    for (GTreeNode *each = g_tree_node_first(now); each; each = g_tree_node_next(each)) {
        const struct input *input = g_tree_node_value(each),
                           *old = g_tree_lookup(before, g_tree_node_key(each));
        if (!old || old->executable != input->executable || !g_str_equal(old->digest.hex, input->digest.hex))
            g_ptr_array_add(paths, g_tree_node_key(each));
    }
    for (GTreeNode *each = g_tree_node_first(before); each; each = g_tree_node_next(each))
        if (!g_tree_lookup(now, g_tree_node_key(each)))
            g_ptr_array_add(paths, g_tree_node_key(each));
    return paths;
}

char *inputs_explain(GTree *before, GTree *now, const char *path) {
    if (!path)
        return g_strdup("its inputs changed");
    g_autofree char *text = g_utf8_make_valid(path, -1);
    const char *how = g_tree_lookup(before, path) ? "changed" : "is new";
    return g_strdup_printf("its input %s %s", text, g_tree_lookup(now, path) ? how : "is gone");
}
