/* include.h: reads the files of a plan: its own nodes, then each `include`, under a name of its own. */
#pragma once

#include "spec/plan/form.h"

/* The new part becomes the loader's scope. */
struct part *part_new(struct loader *loader, const struct part *parent, const char *prefix,
                      const char *folder);
/* Reads the file's `env`, `dir` and `secrets`. */
void load_unit(struct loader *loader, struct part *part, const struct tree *root);
/* Declares its groups, and those of what it includes. `top_level` has every key that a plan may have. */
void load_part(struct loader *loader, const struct form *top_level, struct part *part,
               const struct tree *root);
