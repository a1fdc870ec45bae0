/* matrix_file.h: reads the values of an axis from a file: a JSON or YAML list, JSON Lines, CSV or TSV. */
#pragma once

#include "spec/plan/loader.h"

/* A new list, or NULL after a diagnostic. */
json_t *values_of_file(struct loader *loader, const struct tree *name);
