#include "runner/tree/merge.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/git.h"
#include "runner/tree/merges.h"
#include "runner/tree/scratch.h"

#include <string.h>

enum { BASE, OURS, THEIRS, SIDES };
static const char *const side_names[SIDES] = {"base", "ours", "theirs"};

/* A new folder with the three in it, for the caller to remove and free; or NULL. */
static char *lay_out(const char *temporary, GBytes *const *contents, GError **error) {
    g_autofree char *own = scratch_find_temporaries(temporary);
    g_autofree char *folder = own ? g_build_filename(own, "merge.XXXXXX", NULL) : NULL;
    if (!folder || !g_mkdtemp(folder)) {
        fail_errno(error, "cannot make a folder in %s", temporary);
        return NULL;
    }
    for (int side = 0; side < SIDES; side++) {
        g_autofree char *path = g_build_filename(folder, side_names[side], NULL);
        if (!files_write(path, files_subject(contents[side]).bytes, files_subject(contents[side]).size,
                         error)) {
            files_remove(folder, NULL);
            return NULL;
        }
    }
    return g_steal_pointer(&folder);
}

/* git fails where it would have to write conflict markers. */
static GBytes *merge_lines(const char *folder, const char *option, GError **error) {
    return git_read(&((struct git){.dir = folder, .git_dir = ".", .bare = true}), error, "merge-file",
                    "--stdout", option, "ours", "base", "theirs");
}

GBytes *merge_texts(const char *temporary, GBytes *base, GBytes *ours, GBytes *theirs, GError **error) {
    g_autofree char *folder = lay_out(temporary, (GBytes *[]){base, ours, theirs}, error);
    GBytes *merged = folder ? merge_lines(folder, "--theirs", error) : NULL;
    if (folder)
        files_remove(folder, NULL);
    return merged;
}

/* NULL if it is not set. */
static char *read_setting(const struct git *git, const char *name) {
    return git_line(git, (struct git_call){.words = GIT_WORDS("config", "--get", name)}, NULL);
}

/* The name of the driver for the path. */
static char *find_driver(const struct git *git, const char *path) {
    g_autoptr(GBytes) found =
        git->git_dir ? git_read(git, NULL, "check-attr", "-z", "merge", "--", path) : NULL;
    size_t at = 0;
    git_next_record(found, &at); /* the path */
    git_next_record(found, &at); /* the attribute's name */
    const char *value = git_next_record(found, &at);
    if (!value || g_str_equal(value, "set"))
        return g_strdup("text");
    if (g_str_equal(value, "unspecified"))
        return read_setting(git, "merge.default") ?: g_strdup("text");
    return g_strdup(g_str_equal(value, "unset") ? "binary" : value);
}

/* As an alias, the user's command gets the shell and the folder that git would give it. */
static GBytes *run_driver(const struct git *git, const char *command, const char *folder, const char *path) {
    g_autofree char *base = g_build_filename(folder, "base", NULL),
                    *ours = g_build_filename(folder, "ours", NULL),
                    *theirs = g_build_filename(folder, "theirs", NULL);
    static const char letters[] = "OABPLSXY";
    const char *const values[] = {base, ours, theirs, path, "7", "base", "ours", "theirs"};
    g_autoptr(GString) alias = g_string_new("alias.drive=!");
    for (const char *at = command; *at; at++) {
        const char *letter = *at == '%' && at[1] ? strchr(letters, at[1]) : NULL;
        g_autofree char *quoted = letter ? g_shell_quote(values[letter - letters]) : NULL;
        g_string_append_len(alias, quoted ?: at, quoted ? -1 : 1);
        at += letter || g_str_has_prefix(at, "%%");
    }
    return git_do(git, (struct git_call){.words = GIT_WORDS("-c", alias->str, "drive")}, NULL)
               ? files_read(ours)
               : NULL;
}

static GBytes *merge_contents(const struct project *project, const char *path, GBytes *const *contents) {
    struct git git = {.dir = project->root, .git_dir = project->git_dir};
    g_autofree char *driver = find_driver(&git, path),
                    *setting = g_strconcat("merge.", driver, ".driver", NULL);
    g_autofree char *command = g_str_equal(driver, "text") ? NULL : read_setting(&git, setting);
    g_autofree char *folder =
        command || !g_str_equal(driver, "binary") ? lay_out(project->temporary, contents, NULL) : NULL;
    if (!folder)
        return NULL;
    GBytes *merged = command
                         ? run_driver(&git, command, folder, path)
                         : merge_lines(folder, g_str_equal(driver, "union") ? "--union" : "--quiet", NULL);
    files_remove(folder, NULL);
    return merged;
}

/* Empty for a conflict. */
static struct digest merge_stored(const struct project *project, const char *path,
                                  const struct versions *versions) {
    g_autofree char *key = g_strconcat(versions->base.mode ? versions->base.digest.hex : "", " ",
                                       versions->ours.digest.hex, versions->theirs.digest.hex, path, NULL);
    struct digest result;
    if (merges_recall(project->merges, key, &result))
        return result;
    g_autoptr(GBytes) base =
        versions->base.mode ? blob_load(project->blobs, &versions->base.digest, NULL) : g_bytes_new(NULL, 0);
    g_autoptr(GBytes) ours = blob_load(project->blobs, &versions->ours.digest, NULL);
    g_autoptr(GBytes) theirs = blob_load(project->blobs, &versions->theirs.digest, NULL);
    g_autoptr(GBytes) merged =
        base && ours && theirs ? merge_contents(project, path, (GBytes *[]){base, ours, theirs}) : NULL;
    struct version stored = merged ? blob_add(project, S_IFREG, merged, NULL) : (struct version){0};
    result = stored.mode ? stored.digest : (struct digest){0};
    merges_keep(project->merges, key, result);
    return result;
}

static bool has_same_content(const struct version *a, const struct version *b) {
    return a->mode && b->mode && g_str_equal(a->digest.hex, b->digest.hex);
}

struct version merge_versions(const struct project *project, const char *path, struct versions versions) {
    unsigned ours = versions.ours.mode, theirs = versions.theirs.mode, base = versions.base.mode ?: ours;
    if (!S_ISREG(base) || !S_ISREG(ours) || !S_ISREG(theirs))
        return (struct version){0};
    struct version merged = {ours ^ ((base ^ theirs) & ~(base ^ ours)), versions.ours.digest};
    if (has_same_content(&versions.base, &versions.ours))
        merged.digest = versions.theirs.digest;
    else if (!has_same_content(&versions.base, &versions.theirs) &&
             !has_same_content(&versions.ours, &versions.theirs))
        merged.digest = merge_stored(project, path, &versions);
    return *merged.digest.hex ? merged : (struct version){0};
}
