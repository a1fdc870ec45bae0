#include "runner/tree/patch.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/git.h"
#include "runner/tree/plain_diff.h"
#include "runner/tree/scratch.h"
#include "spec/text/path.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* git takes many times a text's size to compare it by the line. */
enum { LARGEST_FOR_GIT = 8 << 20 };

enum conversion { AS_IT_IS, IN_CRLF, CONVERTED, IN_LFS };

struct patching {
    const struct project *project;
    const char *scratch;
    GHashTable *conversions; /* path → enum conversion */
    FILE *commits[2];        /* the parts of a fast-import stream: the files before, and after */
    FILE *large;             /* the part of the patch that git has no hand in */
};

static enum conversion conversion_by(const char *attribute, const char *value) {
    if (g_str_equal(value, "unspecified") || g_str_equal(value, "unset") || g_str_equal(attribute, "text"))
        return AS_IT_IS;
    if (g_str_equal(attribute, "eol"))
        return g_str_equal(value, "crlf") ? IN_CRLF : AS_IT_IS;
    return g_str_equal(attribute, "filter") && g_str_equal(value, "lfs") ? IN_LFS : CONVERTED;
}

static bool find_conversions(const struct patching *patching, struct edits edits, GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 0; i < edits.count; i++)
        g_ptr_array_add(paths, (void *)edits.items[i].path);
    g_autoptr(GBytes) list = git_join_paths(paths, "");
    g_autoptr(GBytes) found =
        git_call(&(struct git){.dir = patching->project->root, .git_dir = patching->project->git_dir},
                 (struct git_call){.words = GIT_WORDS("check-attr", "--stdin", "-z", "text", "eol", "filter",
                                                      "working-tree-encoding", "ident"),
                                   .input = list},
                 error);
    size_t at = 0;
    bool is_binary = false;
    for (const char *path; (path = git_next_record(found, &at));) {
        const char *name = git_next_record(found, &at) ?: "", *value = git_next_record(found, &at) ?: "unset";
        is_binary = g_str_equal(name, "text") ? g_str_equal(value, "unset") : is_binary;
        enum conversion conversion = conversion_by(name, value);
        if (conversion && !(is_binary && conversion == IN_CRLF))
            g_hash_table_insert(patching->conversions, g_strdup(path), GINT_TO_POINTER(conversion));
    }
    return found;
}

/* What git would store for the content. If a filter refuses it, the patch is still a record of the work. */
static GBytes *clean(const struct patching *patching, const char *path, GBytes *content) {
    g_autofree char *objects = g_build_filename(patching->scratch, "cleaned", NULL);
    struct git git = {
        .dir = patching->project->root, .git_dir = patching->project->git_dir, .objects = objects};
    g_autofree char *id = git_store(&git, path, content);
    return (id ? git_read(&git, NULL, "cat-file", "blob", id) : NULL) ?: g_bytes_ref(content);
}

/* A whole repository may be in CRLF, which is too much to start git for each file. */
static GBytes *with_line_feeds(GBytes *content) {
    struct subject text = files_subject(content);
    if (memchr(text.bytes, '\0', text.size))
        return g_bytes_ref(content);
    return g_string_free_to_bytes(regex_remove_all(regex_constant("\\r(?=\\n)"), text));
}

static bool load_side(const struct patching *patching, const struct edit *edit, bool after, GBytes **content,
                      GError **error) {
    const struct version *version = after ? &edit->after : &edit->before;
    enum conversion conversion = GPOINTER_TO_INT(g_hash_table_lookup(patching->conversions, edit->path));
    g_autoptr(GBytes) plain =
        version->mode ? blob_load_masked(patching->project, &version->digest, error) : NULL;
    /* LFS writes out whatever is no pointer, so the patch can carry the new content to a clone that lacks it.
     */
    bool is_converted = plain && S_ISREG(version->mode) && conversion && !(after && conversion == IN_LFS);
    if (is_converted)
        *content = conversion == IN_CRLF ? with_line_feeds(plain) : clean(patching, edit->path, plain);
    else
        *content = g_steal_pointer(&plain);
    return *content || !version->mode;
}

static void put_side(FILE *stream, const char *path, unsigned mode, GBytes *content) {
    g_autofree char *quoted = plain_diff_quote("", path);
    struct subject text = files_subject(content);
    if (mode == MODE_GITLINK) {
        (void)fprintf(stream, "M %o %.*s %s\n", mode, (int)text.size, text.bytes, quoted);
    } else if (mode) {
        (void)fprintf(stream, "M %o inline %s\ndata %zu\n", plain_diff_mode(mode), quoted, text.size);
        (void)fwrite(text.bytes, 1, text.size, stream);
        (void)fputc('\n', stream);
    }
}

static bool put_edit(const struct patching *patching, const struct edit *edit, GError **error) {
    g_autoptr(GBytes) before = NULL;
    g_autoptr(GBytes) after = NULL;
    if (!load_side(patching, edit, false, &before, error) || !load_side(patching, edit, true, &after, error))
        return false;
    struct subject old = files_subject(before), new = files_subject(after);
    if (MAX(old.size, new.size) > LARGEST_FOR_GIT && plain_diff_write(patching->large, edit, old, new))
        return true;
    put_side(patching->commits[0], edit->path, edit->before.mode, before);
    put_side(patching->commits[1], edit->path, edit->after.mode, after);
    return true;
}

static GBytes *written_to(FILE *stream, GError **error) {
    GBytes *content = fflush(stream) == 0 && !ferror(stream) ? files_map_fd(fileno(stream)) : NULL;
    if (!content)
        fail_errno(error, "cannot write a patch's temporary file");
    return content;
}

static bool add_stream(FILE *to, FILE *from, GError **error) {
    g_autoptr(GBytes) content = written_to(from, error);
    (void)fwrite(files_subject(content).bytes, 1, files_subject(content).size, to);
    return content;
}

/* git compares two commits with no parent, in a repository of its own. */
static GBytes *make_patch(const struct patching *patching, struct edits edits, GError **error) {
    for (int after = 0; after <= 1; after++)
        (void)fprintf(patching->commits[after],
                      "commit refs/heads/%s\ncommitter fleetrun <> 0 +0000\ndata 0\n",
                      after ? "after" : "before");
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!(edit->traits & EDIT_IGNORED) && !edits_have_gitlink_above(edits, edit->path) &&
            !put_edit(patching, edit, error))
            return NULL;
    struct git git = {.dir = patching->scratch, .git_dir = ".", .bare = true};
    g_autoptr(GBytes) commits = add_stream(patching->commits[0], patching->commits[1], error)
                                    ? written_to(patching->commits[0], error)
                                    : NULL;
    const char *const *import = GIT_WORDS("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=0", "-c",
                                          "core.fsync=none", "fast-import", "--quiet");
    if (!commits || !git_make_empty(git.dir, error) ||
        !git_do(&git, (struct git_call){.words = import, .input = commits}, error))
        return NULL;
    g_autoptr(GBytes) compared =
        git_read(&git, error, "diff-tree", "-r", "--binary", "-M", "before", "after", "--");
    (void)fwrite(files_subject(compared).bytes, 1, files_subject(compared).size, patching->large);
    return compared ? written_to(patching->large, error) : NULL;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

GBytes *patch_make(const struct project *project, struct edits edits, enum patch_use use, GError **error) {
    if (!edits.count || project->once_ignored)
        return g_bytes_new(NULL, 0);
    g_autofree char *slot_path = NULL;
    g_auto(Descriptor) slot = slot_claim(project->scratch, project->root, "patch", &slot_path, error);
    if (slot < 0)
        return NULL;
    g_autoptr(FILE) before = fdopen(files_open_unnamed(), "w");
    g_autoptr(FILE) after = fdopen(files_open_unnamed(), "w");
    g_autoptr(FILE) large = fdopen(files_open_unnamed(), "w");
    if (!before || !after || !large) {
        fail(error, "cannot open a patch's temporary files" HINT "raise the limit on open files");
        return NULL;
    }
    g_autofree char *scratch = g_build_filename(slot_path, "work", NULL);
    g_autoptr(GHashTable) conversions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct patching patching = {project, scratch, conversions, {before, after}, large};
    GBytes *patch = files_remove(scratch, error) && (use == PATCH_TO_READ || !project->git_dir ||
                                                     find_conversions(&patching, edits, error))
                        ? make_patch(&patching, edits, error)
                        : NULL;
    files_remove(scratch, NULL);
    return patch;
}

bool patch_write(const struct project *project, struct edits edits, const char *path, GError **error) {
    g_autoptr(GBytes) patch = patch_make(project, edits, PATCH_TO_APPLY, error);
    return patch && ((project->once_ignored && edits.count) ||
                     files_replace(path, files_subject(patch).bytes, files_subject(patch).size, error));
}
