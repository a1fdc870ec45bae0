#include "tests/unit/unit.h"

#include "spec/text/quantity.h"

#define MS G_TIME_SPAN_MILLISECOND
#define SECOND G_TIME_SPAN_SECOND
#define MINUTE G_TIME_SPAN_MINUTE

struct row {
    const char *text;
    gint64 duration;
};

TEST(reads_durations) {
    static const struct row rows[] = {
        {"500ms", 500 * MS},     {"0.25s", 250 * MS},
        {"90s", 90 * SECOND},    {"15m", 15 * MINUTE},
        {"15 min", 15 * MINUTE}, {"1.5h", 90 * MINUTE},
        {"1h30m", 90 * MINUTE},  {"1m 0s 5ms", MINUTE + 5 * MS},
        {"010s", 10 * SECOND},   {"3650d", 3650 * G_TIME_SPAN_DAY},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        gint64 duration = 0;
        EXPECT(duration_parse(rows[i].text, &duration), "<%s> was refused", rows[i].text);
        EXPECT(duration == rows[i].duration, "<%s> gave %" G_GINT64_FORMAT, rows[i].text, duration);
    }
}

TEST(refuses_the_rest) {
    static const char *const texts[] = {
        "",
        "90",
        "1h30",
        "s",
        "0s",
        "-5s",
        "+5s",
        "5x",
        "5M",
        "5secs",
        "1e3s",
        "0x5s",
        "infs",
        "1.2.3s",
        "nans",
        "3651d",
        "99999999999999999999999h",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        gint64 duration;
        EXPECT(!duration_parse(texts[i], &duration), "<%s> was accepted", texts[i]);
    }
}

TEST(writes_durations) {
    static const struct row rows[] = {
        {"0ms", 0},
        {"999ms", SECOND - 1},
        {"1.0s", SECOND},
        {"59.9s", MINUTE - 1},
        {"1m00s", MINUTE},
        {"59m59s", 60 * MINUTE - 1},
        {"1h00m", 60 * MINUTE},
        {"25h05m", G_TIME_SPAN_DAY + 65 * MINUTE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct short_text written = duration_format(rows[i].duration);
        assert_string_equal(written.text, rows[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_durations),
        cmocka_unit_test(refuses_the_rest),
        cmocka_unit_test(writes_durations),
    };
    return cmocka_run_group_tests_name("duration", tests, NULL, NULL);
}
