/* params.h: reads a file's `params`, and gives each its value. Values stay text, as they were spelled. */
#pragma once

#include "spec/plan/loader.h"

/* Into the scope's unit. `given` has the values from the command line or the include, and may be NULL. */
void load_params(struct loader *loader, const struct tree *declared, json_t *given, struct place given_at);
