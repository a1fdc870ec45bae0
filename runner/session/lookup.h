/* lookup.h: finding the stored run that a command's arguments name. Failures are printed here. */
#pragma once

#include "runner/session/errors.h"
#include "runner/store/recorder.h"
#include "runner/store/store.h"

#define PROJECT_OPTION(folder)                                                                               \
    {                                                                                                        \
        "project", 'C', 0, G_OPTION_ARG_FILENAME, &(folder),                                                 \
            "Look for runs from this folder, not the current one", "DIR"                                     \
    }

/* The nearest folder at or above `from` (NULL for the current one) that has runs or is a git checkout. */
char *lookup_root(const char *from);
bool lookup_may_name_run(const char *name);
/* `name` is an id, the start or the end of just one, or NULL or "latest" for the newest. */
struct run_folder *lookup_run(const char *from, const char *name);

/* A stored run, folded. One that is unfinished and has no runner is shown as interrupted. */
typedef struct stored {
    struct run_folder *folder; /* NULL for an archive */
    struct recorder *recorder; /* likewise */
    struct run_state *state;
    const struct node_state *node; /* the one named, or NULL */
    char *archive;
} Stored;

/* Reads the arguments [RUN|ARCHIVE] [NODE]. Returns the exit status for a failure, or 0. Clear it either way.
 */
enum exit_status lookup_stored(const char *from, char **arguments, struct stored *stored);
/* The same, where it is known which is which. Either may be NULL. */
enum exit_status lookup_named(const char *from, const char *run, const char *id, struct stored *stored);
void stored_clear(struct stored *stored);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stored, stored_clear)
