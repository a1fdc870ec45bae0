/* missing.h: which tests ran in one account of a runner, and not in a later one. */
#pragma once

#include "verify/results/account.h"

/* The arrays hold entries of the earlier account. */
struct missing {
    GPtrArray *skipped;  /* now reported as skipped */
    GPtrArray *vanished; /* not reported, and nothing took their place */
    gint64 count;        /* how many are missing at least, whether or not they can be named */
};

struct missing missing_find(const struct account *base, const struct account *now);
void missing_clear(struct missing *missing);

/* How many of the tests that passed or failed have no name. */
gint64 missing_count_unnamed(const struct account *account);
