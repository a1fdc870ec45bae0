/* statistics.h: how far a count from a sample can be trusted. */
#pragma once

#include <glib.h>

struct interval {
    double low, high;
};

/* The 95% Wilson score interval of the share `hits` / `count`. With a count of 0 it is all of 0 to 1. */
struct interval wilson_interval(gint64 hits, gint64 count);
