#include "calendar.h"

#include <stdio.h>

#define EXPECT(call, expected) expect(#call, call, expected)

static int failures;

static void expect(const char *call, int actual, int expected) {
    if (actual == expected)
        return;
    printf("FAIL %s: expected %d, got %d\n", call, expected, actual);
    failures++;
}

int main(void) {
    EXPECT(days_in_month(2024, 2), 29);
    EXPECT(days_in_month(2027, 2), 28);
    EXPECT(days_in_month(2028, 2), 29);
    EXPECT(days_in_month(2000, 2), 29);
    EXPECT(days_in_month(2100, 2), 28);
    EXPECT(days_in_month(2028, 4), 30);
    EXPECT(day_of_year(2027, 3, 1), 60);
    EXPECT(day_of_year(2028, 12, 31), 366);
    printf("%d failed\n", failures);
    return failures > 0;
}
