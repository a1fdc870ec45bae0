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

/* Simpson's rule on the density, which shares nothing with the series or the expansion. */
static double mass_within(double t, double n) {
    enum { STEPS = 20000 };
    double sum = 0, scale = exp(lgamma((n + 1) / 2) - lgamma(n / 2)) / sqrt(n * G_PI);
    for (int i = 0; i <= STEPS; i++)
        sum += (i == 0 || i == STEPS ? 1 : 2 + i % 2 * 2) * pow(1 + pow(t * i / STEPS, 2) / n, -(n + 1) / 2);
    return 2 * scale * sum * t / STEPS / 3;
}

TEST(t_holds_95_per_cent) {
    static const gint64 freedoms[] = {1, 2, 3, 4, 5, 30, 199, 500, 501, 20000};
    for (size_t i = 0; i < G_N_ELEMENTS(freedoms); i++)
        EXPECT(fabs(mass_within(student_t(freedoms[i]), (double)freedoms[i]) - 0.95) < 1e-9,
               "%ld degrees of freedom", freedoms[i]);
}

TEST(two_hundred_tasks_give_the_known_answer) {
    static const gint64 successes[] = {0, 1, 2, 4, 5};
    struct sample at[6] = {0};
    for (int task = 0; task < 200; task++)
        for (int k = 1; k <= 5; k++)
            sample_add(&at[k], chance_of_any(successes[task % 5], 5, k));
    struct interval interval = sample_interval(&at[1], (struct interval){0, 1});
    assert_true(fabs(at[1].mean - 0.48) + fabs(at[3].mean - 0.7) + fabs(at[5].mean - 0.8) < 1e-9);
    assert_true(fabs(interval.low - 0.43) < 0.01 && fabs(interval.high - 0.53) < 0.01);
}

TEST(ks_rise_from_one_to_the_count) {
    for (gint64 count = 1; count <= 10000; count++) {
        struct ks ks = study_ks(count);
        EXPECT(ks.count <= MOST_KS && ks.values[0] == 1 && ks.values[ks.count - 1] == count, "%ld", count);
        for (int i = 1; i < ks.count; i++)
            EXPECT(i < 10 ? ks.values[i] == i + 1 : ks.values[i] > ks.values[i - 1], "%ld", count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chances_match_a_count_of_every_draw),
        cmocka_unit_test(chances_hold_where_binomials_overflow),
        cmocka_unit_test(t_holds_95_per_cent),
        cmocka_unit_test(two_hundred_tasks_give_the_known_answer),
        cmocka_unit_test(ks_rise_from_one_to_the_count),
    };
    return cmocka_run_group_tests_name("statistics", tests, NULL, NULL);
}
