/* matrix_glob.h: finds the values of an axis that is a list of globs, and records them for a replay. */
#pragma once

#include "spec/plan/loader.h"

/* A new list, or NULL after a diagnostic. */
json_t *values_of_glob(struct loader *loader, const struct tree *globs);
