/* restage.h: sets a stored run's project up again in a temporary folder, as it was before the run's changes.
 */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"

typedef struct restaged {
    char *temporary;           /* holds all the rest, and goes with restaged_clear */
    struct run_folder *source; /* the archive, unpacked */
    struct recorder *recorded;
    char *root, *plan_path; /* the project, and where its plan stood */
    char *home;             /* where its runs were kept: `root`, unless the plan's `dir` led up from there */
    const char *new_plan, *new_fleet; /* optional: absolute paths of files that replace the archive's */
} Restaged;

/* Unpacks the archive. Clear it either way. */
bool restaged_open(struct restaged *restaged, const char *archive, GError **error);
void restaged_clear(struct restaged *restaged);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Restaged, restaged_clear)

/* Fills the project with the files that the archive holds, over a copy of the folder `base` unless that is
 * NULL. */
bool restaged_fill(struct restaged *restaged, const char *base, GError **error);
/* A `locate`, whose data is the restaged run, for a plan that is loaded as though it stood at `plan_path`. */
char *restaged_locate(void *data, const char *path, guint index);
/* Brings in the check scripts that lie by the new plan. */
bool restaged_take_scripts(const struct restaged *restaged, const struct plan *plan, GError **error);
