/* repository.h: a git repository as it was at one moment: its index, and how its files and HEAD differed from
 * that. Nothing here writes to it. One thread at a time may use it, and all of it blocks. */
#pragma once

#include "runner/tree/git.h"
#include "spec/text/arena.h"

/* A path that `git status` lists. */
struct dirty_path {
    bool in_tree;            /* the file differs from the index, or is untracked */
    bool tracked;            /* the index or HEAD has it */
    bool unmerged;           /* a merge has left a conflict in it */
    const char *committed;   /* the id of what HEAD has, or NULL */
    unsigned committed_mode; /* or 0 */
};

struct index_entry {
    unsigned mode;
    const char *id;
    bool unwatched; /* assumed unchanged, or outside a sparse checkout: git does not look at the file */
    bool skipped;   /* the latter */
};

struct repository {
    struct arena *arena;
    struct git git;    /* reads the index as it was */
    GHashTable *dirty; /* path → struct dirty_path. A repository that is not tracked ends in a slash */
    bool has_commits;  /* as far as `dirty` shows */
    GHashTable *index; /* NULL until repository_index has read it */
};

/* All that it holds lives in `arena`. `git_dir` is absolute. NULL on an error. */
struct repository *repository_open(struct arena *arena, struct git git, GError **error);

/* From each path in the index to its `struct index_entry`. NULL on an error. */
GHashTable *repository_index(struct repository *repository, GError **error);
/* The same for the present index of any repository. */
GHashTable *repository_read_index(struct arena *arena, const struct git *git, GError **error);

/* Like `dirty`, for the files as they are now. It covers at least `paths`. */
GHashTable *repository_status(const struct repository *repository, const GPtrArray *paths, GError **error);
/* Writes the index's version of each path below `folder`, as a checkout would. */
bool repository_check_out(const struct repository *repository, const GPtrArray *paths, const char *folder,
                          GError **error);
/* The object with this id, as a checkout would write it at `path`. */
GBytes *repository_content(const struct repository *repository, const char *id, const char *path,
                           GError **error);
