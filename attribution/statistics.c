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

static double log_gamma(double x) {
    return lgamma_r(x, &(int){0});
}

/* The share of the beta distribution below x, from its continued fraction by Lentz's method. */
static double beta_mass(double a, double b, double x) {
    enum { MAX_TERMS = 100 * 1000 };
    bool mirrored = x > (a + 1) / (a + b + 2); /* the fraction converges quickly only below that */
    double p = mirrored ? b : a, q = mirrored ? a : b, y = mirrored ? 1 - x : x;
    double fraction = 1, c = 1, d = 0;
    for (int i = 1; i <= MAX_TERMS && fabs(c * d - 1) > 1e-14; i++) {
        double m = floor(i / 2.0);
        double term = y * (i % 2 ? -(p + m) * (p + q + m) : m * (q - m)) / ((p + i - 1) * (p + i));
        d = 1 / (1 + term * d);
        c = 1 + term / c;
        fraction *= c * d;
    }
    double scale = log_gamma(p + q) - log_gamma(p) - log_gamma(q);
    double mass = exp(scale + p * log(y) + q * log1p(-y)) / (p * fraction);
    return mirrored ? 1 - mass : mass;
}

static double beta_quantile(double a, double b, double share) {
    enum { HALVINGS = 36 };
    double x = 0, step = 0.5;
    for (int i = 0; i < HALVINGS; i++) {
        x += beta_mass(a, b, x + step) < share ? step : 0;
        step /= 2;
    }
    return x;
}

/* Welford's update, which loses nothing when the values are close together. */
void sample_add(struct sample *sample, double value) {
    sample->least = sample->count ? MIN(sample->least, value) : value;
    sample->most = sample->count ? MAX(sample->most, value) : value;
    double distance = value - sample->mean;
    sample->mean += distance / (double)++sample->count;
    sample->squares += distance * (value - sample->mean);
}

/* How far the mean may lie towards `limit`; `farthest` is the sample's value that is farthest from there.
 * A small sample may have missed the extreme, so it gains one value at the limit. The bound is the 97.5th
 * percentile of its mean under uniformly random weights, as in a Bayesian bootstrap. A beta distribution with
 * the same span, mean and variance stands in for drawing them. */
static double bound_towards(struct sample sample, double limit, double farthest) {
    double span = limit - farthest;
    if (fabs(span) < 1e-9)
        return limit;
    sample_add(&sample, limit);
    double n = (double)sample.count, mean = (sample.mean - farthest) / span;
    double variance = sample.squares / (span * span * n * (n + 1));
    double size = mean * (1 - mean) / variance - 1;
    return farthest + span * beta_quantile(mean * size, (1 - mean) * size, 0.975);
}

struct interval sample_interval(const struct sample *sample, struct interval range) {
    if (sample->count < 2)
        return (struct interval){NAN, NAN};
    return (struct interval){bound_towards(*sample, range.low, sample->most),
                             bound_towards(*sample, range.high, sample->least)};
}
