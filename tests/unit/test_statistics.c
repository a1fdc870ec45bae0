#include "tests/unit/unit.h"

#include "attribution/study.h"

#include <math.h>

TEST(chances_match_a_count_of_every_draw) {
    for (int count = 1; count <= 10; count++) {
        for (int hits = 0; hits <= count; hits++) {
            double draws[11] = {0}, any[11] = {0}, all[11] = {0};
            for (unsigned draw = 1, passes = (1U << hits) - 1; draw < 1U << count; draw++) {
                int k = __builtin_popcount(draw);
                draws[k]++;
                any[k] += (draw & passes) != 0;
                all[k] += (draw & passes) == draw;
            }
            for (int k = 1; k <= count; k++)
                EXPECT(fabs(chance_of_any(hits, count, k) - any[k] / draws[k]) < 1e-12 &&
                           fabs(chance_of_all(hits, count, k) - all[k] / draws[k]) < 1e-12,
                       "%d of %d, k = %d", hits, count, k);
        }
    }
}

TEST(chances_hold_where_binomials_overflow) {
    assert_true(fabs(chance_of_any(1, 10000, 5000) - 0.5) < 1e-12);
    assert_true(fabs(chance_of_all(9999, 10000, 1000) - 0.9) < 1e-12);
    assert_true(chance_of_any(5000, 10000, 5000) == 1 && chance_of_all(5000, 10000, 5000) == 0);
}

static const struct interval shares = {0, 1}, differences = {-1, 1};

static double chance_of_at_most(int hits, int count, double rate) {
    double sum = 0;
    for (int i = 0; i <= hits; i++)
        sum += exp(lgamma(count + 1) - lgamma(i + 1) - lgamma(count - i + 1) + i * log(rate) +
                   (count - i) * log1p(-rate));
    return sum;
}

TEST(tasks_that_pass_or_fail_outright_get_the_exact_binomial_interval) {
    static const int counts[] = {2, 3, 5, 30, 200, 20000};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        for (int count = counts[i], hits = 0; hits <= count; hits += MAX(count / 10, 1)) {
            struct sample sample = {0};
            for (int task = 0; task < count; task++)
                sample_add(&sample, task < hits);
            struct interval found = sample_interval(&sample, shares);
            EXPECT(hits ? fabs(chance_of_at_most(hits - 1, count, found.low) - 0.975) < 1e-6 : found.low == 0,
                   "low for %d of %d", hits, count);
            EXPECT(hits < count ? fabs(chance_of_at_most(hits, count, found.high) - 0.025) < 1e-6
                                : found.high == 1,
                   "high for %d of %d", hits, count);
        }
    }
}

TEST(tasks_that_score_alike_leave_room_for_one_that_does_not) {
    for (int count = 2; count <= 100000; count *= 3) {
        struct sample sample = {0};
        for (int task = 0; task < count; task++)
            sample_add(&sample, 0.2);
        struct interval found = sample_interval(&sample, differences);
        double unseen = 1 - pow(0.025, 1.0 / count);
        EXPECT(fabs(found.low - (0.2 - 1.2 * unseen)) + fabs(found.high - (0.2 + 0.8 * unseen)) < 1e-8,
               "%d tasks", count);
    }
}

enum { TRIALS = 5, KINDS = 4, STUDIES = 1000 };

/* Tasks are of several kinds. A task's trials share its chance of passing, which each arm has its own of. */
static const struct population {
    const char *name;
    struct {
        double share, chance[2];
    } kinds[KINDS];
} populations[] = {
    {"even", {{1, {0.5, 0.5}}}},
    {"nearly perfect", {{1, {0.95, 0.99}}}},
    {"nearly hopeless", {{1, {0.02, 0.1}}}},
    {"spread", {{0.25, {0.1, 0.2}}, {0.25, {0.4, 0.3}}, {0.25, {0.6, 0.8}}, {0.25, {0.9, 1}}}},
    {"all or nothing", {{0.4, {1, 1}}, {0.3, {0, 0}}, {0.2, {0, 1}}, {0.1, {1, 0}}}},
    {"a few impossible", {{0.9, {1, 1}}, {0.1, {0, 0}}}},
    {"a few broken by one arm", {{0.95, {0.9, 0.95}}, {0.05, {1, 0}}}},
};

static const struct quantity {
    enum measure measure;
    int k;
    bool paired;
} quantities[] = {{PASS_ANY, 1, false}, {PASS_ANY, 3, false}, {PASS_ANY, 5, false}, {PASS_ALL, 5, false},
                  {PASS_ANY, 1, true},  {PASS_ANY, 3, true},  {PASS_ANY, 5, true},  {PASS_ALL, 5, true}};

static double true_value(const struct population *population, struct quantity quantity) {
    double sum = 0;
    for (int kind = 0; kind < KINDS; kind++) {
        double arms[2];
        for (int arm = 0; arm < 2; arm++) {
            double chance = population->kinds[kind].chance[arm];
            arms[arm] =
                quantity.measure == PASS_ALL ? pow(chance, quantity.k) : 1 - pow(1 - chance, quantity.k);
        }
        sum += population->kinds[kind].share * (quantity.paired ? arms[1] - arms[0] : arms[0]);
    }
    return sum;
}

static double draw_score(GRand *random, const struct population *population, struct quantity quantity) {
    int kind = 0;
    for (double left = g_rand_double(random); kind < KINDS - 1 && left >= population->kinds[kind].share;
         kind++)
        left -= population->kinds[kind].share;
    double arms[2] = {0};
    for (int arm = 0; arm <= quantity.paired; arm++) {
        struct tally tally = {.scored = TRIALS};
        for (int trial = 0; trial < TRIALS; trial++)
            tally.passed += g_rand_double(random) < population->kinds[kind].chance[arm];
        arms[arm] = study_score(tally, AFTER_REPAIR, quantity.measure, quantity.k);
    }
    return quantity.paired ? arms[1] - arms[0] : arms[0];
}

struct performance {
    double coverage, width;
};

static struct performance simulate(GRand *random, const struct population *population,
                                   struct quantity quantity, int tasks) {
    struct performance sums = {0};
    double truth = true_value(population, quantity);
    for (int study = 0; study < STUDIES; study++) {
        struct sample sample = {0};
        for (int task = 0; task < tasks; task++)
            sample_add(&sample, draw_score(random, population, quantity));
        struct interval found = sample_interval(&sample, quantity.paired ? differences : shares);
        sums.coverage += found.low <= truth && truth <= found.high;
        sums.width += found.high - found.low;
    }
    return (struct performance){sums.coverage / STUDIES, sums.width / STUDIES};
}

/* Prints the figures that docs/trials.md gives. */
TEST(intervals_cover_the_truth_in_simulated_studies) {
    static const int sizes[] = {2, 5, 10, 30, 100};
    double least_allowed = 0.95 - 3 * sqrt(0.95 * 0.05 / STUDIES);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t size = 0; size < G_N_ELEMENTS(sizes); size++) {
        struct sample coverages[2] = {0}, widths[2] = {0};
        for (size_t i = 0; i < G_N_ELEMENTS(populations); i++) {
            for (size_t j = 0; j < G_N_ELEMENTS(quantities); j++) {
                struct performance found = simulate(random, &populations[i], quantities[j], sizes[size]);
                EXPECT(found.coverage >= least_allowed, "%s, quantity %zu, %d tasks: %.3f",
                       populations[i].name, j, sizes[size], found.coverage);
                sample_add(&coverages[quantities[j].paired], found.coverage);
                sample_add(&widths[quantities[j].paired], found.width);
            }
        }
        for (int paired = 0; paired < 2; paired++)
            print_message("%3d tasks, %-11s coverage at least %.3f, mean %.3f; mean width %.2f\n",
                          sizes[size], paired ? "differences" : "arms", coverages[paired].least,
                          coverages[paired].mean, widths[paired].mean);
    }
}

TEST(two_hundred_tasks_give_the_known_answer) {
    static const gint64 successes[] = {0, 1, 2, 4, 5};
    struct sample at[6] = {0};
    for (int task = 0; task < 200; task++)
        for (int k = 1; k <= 5; k++)
            sample_add(&at[k], chance_of_any(successes[task % 5], 5, k));
    struct interval interval = sample_interval(&at[1], shares);
    assert_true(fabs(at[1].mean - 0.48) + fabs(at[3].mean - 0.7) + fabs(at[5].mean - 0.8) < 1e-9);
    assert_true(fabs(interval.low - 0.43) < 0.01 && fabs(interval.high - 0.53) < 0.01);
}

TEST(ks_rise_from_one_to_the_count) {
    for (gint64 count = 1; count <= 10000; count++) {
        struct ks ks = study_ks(count);
        EXPECT(ks.count <= MAX_KS && ks.values[0] == 1 && ks.values[ks.count - 1] == count, "%ld", count);
        for (int i = 1; i < ks.count; i++)
            EXPECT(i < 10 ? ks.values[i] == i + 1 : ks.values[i] > ks.values[i - 1], "%ld", count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chances_match_a_count_of_every_draw),
        cmocka_unit_test(chances_hold_where_binomials_overflow),
        cmocka_unit_test(tasks_that_pass_or_fail_outright_get_the_exact_binomial_interval),
        cmocka_unit_test(tasks_that_score_alike_leave_room_for_one_that_does_not),
        cmocka_unit_test(intervals_cover_the_truth_in_simulated_studies),
        cmocka_unit_test(two_hundred_tasks_give_the_known_answer),
        cmocka_unit_test(ks_rise_from_one_to_the_count),
    };
    return cmocka_run_group_tests_name("statistics", tests, NULL, NULL);
}
