/* params.h: a fact as a plan's params. A plan gets only those that it declares. */
#pragma once

#include "spec/text/json.h"

#define PARAM_FACT_FILE "fact_file"

/* Maps each param of the plan at `path` that a fact fills to a value that lets the plan load without a fact,
 * or to null if it has a default. Empty if the plan cannot be read, which loading it will explain. */
json_t *params_declared(const char *path);
/* Sets in `params` each declared one that is not there yet, to its value in `fact`, or to its stand-in if
 * `fact` is NULL. */
void params_fill(json_t *params, json_t *declared, const json_t *fact);
