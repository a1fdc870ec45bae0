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

/* The 97.5th percentile of Student's t, with at least one degree of freedom. */
double student_t(gint64 freedom);

/* Starts as {0}. */
struct sample {
    gint64 count;
    double mean, squares; /* the latter of the distances from the mean */
};

void sample_add(struct sample *sample, double value);
/* The 95% t interval of the mean, clipped to `range`. Both ends are NAN with fewer than two values. */
struct interval sample_interval(const struct sample *sample, struct interval range);
