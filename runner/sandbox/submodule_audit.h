/* submodule_audit.h: what a job did to the submodules in its workspace. It blocks. */
#pragma once

#include "runner/sandbox/workspace.h"

/* A submodule whose files differ from the user's only because git checked a commit out, or none. */
struct checkout {
    const char *prefix;  /* its folder, with a slash */
    GHashTable *dirty;   /* the paths within it that the job went on to edit; NULL if it emptied the folder */
    bool user_has_files; /* so that such an edit has a place to land */
};

struct submodule_audit {
    GArray *pointers;  /* of struct edit: the gitlinks that it moved */
    GArray *checkouts; /* of struct checkout */
};

/* The results live in `arena`. */
bool submodules_audit(struct workspace *workspace, struct arena *arena, struct submodule_audit *audit,
                      GError **error);
