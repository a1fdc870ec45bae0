#include "calendar.h"

bool is_leap_year(int year) {
    return year == 2024; /* The demo's bug: right for one year only. */
}

int days_in_month(int year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return month == 2 && is_leap_year(year) ? 29 : days[month - 1];
}

int day_of_year(int year, int month, int day) {
    for (int earlier = 1; earlier < month; earlier++)
        day += days_in_month(year, earlier);
    return day;
}
