/* backoffs.h: the nodes that wait before a retry. */
#pragma once

#include "spec/plan/plan.h"

struct backoffs *backoffs_new(guint32 seed);
void backoffs_free(struct backoffs *backoffs);

/* `retry` says which in a row it is, from 1. */
void backoffs_add(struct backoffs *backoffs, const struct node *node, gint64 retry, gint64 now);
/* Takes out a node whose wait has ended by `now`, or returns NULL. */
const struct node *backoffs_next(struct backoffs *backoffs, gint64 now);
/* When the first will end, or 0. */
gint64 backoffs_wake_time(const struct backoffs *backoffs);
