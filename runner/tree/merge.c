#include "runner/tree/merge.h"

#include "runner/store/files.h"
#include "runner/tree/git.h"
#include "runner/tree/scratch.h"

static bool write_version(const char *folder, const char *name, GBytes *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return files_write(path, files_subject(content).bytes, files_subject(content).size, error);
}

GBytes *merge_texts(const char *temporary, GBytes *base, GBytes *ours, GBytes *theirs, GError **error) {
    g_autofree char *own = scratch_find_temporaries(temporary);
    g_autofree char *folder = own ? g_build_filename(own, "merge.XXXXXX", NULL) : NULL;
    if (!folder || !g_mkdtemp(folder)) {
        fail_errno(error, "cannot make a folder in %s", temporary);
        return NULL;
    }
    struct git git = {.dir = folder, .git_dir = ".", .bare = true};
    GBytes *merged =
        write_version(folder, "base", base, error) && write_version(folder, "ours", ours, error) &&
                write_version(folder, "theirs", theirs, error)
            ? git_read(&git, error, "merge-file", "--stdout", "--theirs", "ours", "base", "theirs")
            : NULL;
    files_remove(folder, NULL);
    return merged;
}
