/* calendar.h: arithmetic on the Gregorian calendar. Months and days count from 1. */
#ifndef CALENDAR_H
#define CALENDAR_H

#include <stdbool.h>

bool is_leap_year(int year);
int days_in_month(int year, int month);
int day_of_year(int year, int month, int day);

#endif
