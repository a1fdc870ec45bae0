/* git.h: running git. The caller's environment has no say in which repository that is. All of it blocks, and
 * is safe in any thread. */
#pragma once

#include "runner/process/spawn.h"

struct git {
    const char *dir;       /* to run in: the top of the work tree, if there is one; absolute */
    const char *git_dir;   /* from there */
    int index;             /* an open file to read in place of the repository's index, or 0 */
    const char *own_index; /* or the path of one to write; or NULL */
    const char *objects;   /* a folder to write objects to in place of the repository's, or NULL */
    bool bare;             /* it is a scratch repository, with no work tree and none of the user's settings */
    /* Optional: makes git run in a workspace. */
    void (*enter)(const void *workspace, struct invocation *invocation);
    const void *workspace;
};

struct git_call {
    const char *const *words;     /* NULL-terminated */
    GBytes *input;                /* or NULL */
    int worst_status;             /* that is no error */
    const char *const *variables; /* names and values in turn, NULL-terminated; or NULL */
};
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns what git printed, or NULL with what it said as the error. */
GBytes *git_call(const struct git *git, struct git_call call, GError **error);
#define git_read(git, error, ...) git_call(git, (struct git_call){.words = GIT_WORDS(__VA_ARGS__)}, error)
/* The same, for a call whose output is of no use. */
bool git_do(const struct git *git, struct git_call call, GError **error);
/* The same, as text without its line end. The caller frees it. */
char *git_line(const struct git *git, struct git_call call, GError **error);

/* The next of the NUL-terminated records in `output`, or NULL. Start with *at 0. */
const char *git_next_record(GBytes *output, size_t *at);
/* What follows the record's first `count` fields, which end in a space or a tab. */
const char *git_skip_fields(const char *record, int count);
/* The paths as such records, each after `prefix`. */
GBytes *git_join_paths(const GPtrArray *paths, const char *prefix);

/* Makes the least that git takes for a repository. */
bool git_make_empty(const char *git_dir, GError **error);
/* Stores the content as that of `path`, through its filters, in git->objects. Returns its id, or NULL. */
char *git_store(const struct git *git, const char *path, GBytes *content);
/* The mode that git gives a file or symlink of this mode when it makes one. */
unsigned git_checkout_mode(unsigned mode);
