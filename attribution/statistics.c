#include "attribution/statistics.h"

#include <math.h>
#include <stdbool.h>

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

/* As a product of ratios, since the binomial coefficients themselves overflow. */
double chance_of_all(gint64 hits, gint64 count, gint64 k) {
    double chance = hits >= k;
    for (gint64 i = 0; i < k && chance > 0; i++)
        chance *= (double)(hits - i) / (double)(count - i);
    return chance;
}

double chance_of_any(gint64 hits, gint64 count, gint64 k) {
    return 1 - chance_of_all(count - hits, count, k);
}

/* The chance that |t| is below sqrt(freedom) * tan(angle), which is a finite series. */
static double student_mass(gint64 freedom, double angle) {
    bool odd = freedom % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (gint64 power = odd; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / G_PI_2 : sin(angle) * sum;
}

double student_t(gint64 freedom) {
    enum { LONGEST_SERIES = 500, HALVINGS = 52 };
    double n = (double)freedom, s = z * z;
    if (freedom > LONGEST_SERIES) /* where the expansion in 1/n is right to ten places */
        return z * (1 + (s + 1) / (4 * n) + ((5 * s + 16) * s + 3) / (96 * n * n) +
                    (((3 * s + 19) * s + 17) * s - 15) / (384 * n * n * n));
    double angle = 0, step = G_PI_4;
    for (int i = 0; i < HALVINGS; i++) {
        angle += student_mass(freedom, angle + step) < 0.95 ? step : 0;
        step /= 2;
    }
    return sqrt(n) * tan(angle);
}

/* Welford's update, which loses nothing when the values are close together. */
void sample_add(struct sample *sample, double value) {
    double distance = value - sample->mean;
    sample->mean += distance / (double)++sample->count;
    sample->squares += distance * (value - sample->mean);
}

struct interval sample_interval(const struct sample *sample, struct interval range) {
    if (sample->count < 2)
        return (struct interval){NAN, NAN};
    double n = (double)sample->count;
    double reach = student_t(sample->count - 1) * sqrt(sample->squares / (n - 1) / n);
    return (struct interval){MAX(sample->mean - reach, range.low), MIN(sample->mean + reach, range.high)};
}
