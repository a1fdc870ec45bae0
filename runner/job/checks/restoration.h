/* restoration.h: works out how to put back the tests that some changes have edited. */
#pragma once

#include "runner/job/execution.h"
#include "spec/plan/test_paths.h"

/* One file's way back. */
struct restored {
    struct edit edit; /* as the changes made it */
    struct version original;
    struct version later; /* if it has a mode, the file as a change that is no suspect went on to leave it */
    enum test_role role;  /* none for a file that holds other things too */
    const char *part;     /* of such a file, what was edited */
    const char *author, *first_author; /* the last and the first node whose edit is undone */
};

/* All of it lives as long as the job. */
struct restoration {
    GArray *files;        /* of struct restored; the likeliest to have weakened a test come first */
    struct change exempt; /* the edits to tests that the plan allows */
    const char *lost;     /* a file whose tests were edited and cannot be put back, or NULL */
    const char *skipper;  /* a file of source that has gained a call that skips a test, or NULL */
    bool has_moved;       /* so the tests that are put back need not have the names of those on the base */
    /* Where later work on the tests may rest on what is put back, the mix may not hold together. Then these
     * are the suspects with that work, and the suspects from that work on. Otherwise `whole` is NULL. */
    GPtrArray *whole, *rest;
    GError *error;
};

/* With `is_whole`, a file that the plan names is put back too, if its edit follows others. `done` comes from
 * the loop. */
struct restoration *restoration_find(struct execution *execution, const GPtrArray *suspects, bool is_whole,
                                     void (*done)(void *data), void *data);
/* A change that puts back all of them but `spared`, which may be NULL. */
struct change *restoration_change(const struct restoration *restoration, struct arena *arena,
                                  const struct restored *spared);
/* "modified tests/a.py", "changed pytest's settings in pyproject.toml". The caller frees it. */
char *restored_describe(const struct restored *file);
