#include "attribution/statistics.h"

#include <math.h>

/* The normal distribution's 97.5th percentile. */
static const double z = 1.959963984540054;

struct interval wilson_interval(gint64 hits, gint64 count) {
    if (!count)
        return (struct interval){0, 1};
    double k = (double)hits, n = (double)count;
    double centre = (k + z * z / 2) / (n + z * z);
    double reach = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z);
    /* Rounding must not leave 0 or 1 just outside. */
    return (struct interval){hits ? centre - reach : 0, hits < count ? centre + reach : 1};
}
