/* load_review.h: reads a `review` check. */
#pragma once

#include "spec/plan/loader.h"

/* Sets the check's `reviewer`, which takes much from its author. That must have its agents already. */
void load_reviewer(struct loader *loader, const struct node *author, struct check *check);
