/* merges.h: the merges of files that a run has worked out, so that each is done once. Safe in any thread. */
#pragma once

#include "spec/text/digest.h"

#include <stdbool.h>

struct merges *merges_new(void);
void merges_free(struct merges *merges);

/* False if it is not known. An empty *result stands for a conflict. */
bool merges_recall(struct merges *merges, const char *key, struct digest *result);
void merges_keep(struct merges *merges, const char *key, struct digest result);
