/* statistics.h: how far a count from a sample can be trusted. */
#pragma once

#include <glib.h>

struct interval {
    double low, high;
};

/* The 95% Wilson score interval of the share `hits` / `count`. With a count of 0 it is all of 0 to 1. */
struct interval wilson_interval(gint64 hits, gint64 count);

/* The chance that `k` trials, drawn without replacement from `count` of which `hits` passed, all passed. It
 * is the unbiased estimate of pass^k. `k` is from 1 to `count`. */
double chance_of_all(gint64 hits, gint64 count, gint64 k);
/* That at least one did: pass@k. */
double chance_of_any(gint64 hits, gint64 count, gint64 k);

/* Starts as {0}. */
struct sample {
    gint64 count;
    double mean, squares; /* the latter of the distances from the mean */
    double least, most;
};

void sample_add(struct sample *sample, double value);
/* A 95% interval for the mean of values that cannot leave `range`. It is Clopper and Pearson's if all lie at
 * the range's ends, and nears the t interval as the sample grows. Both ends are NAN with fewer than two
 * values. */
struct interval sample_interval(const struct sample *sample, struct interval range);
