CFLAGS = -std=c17 -Wall -Wextra -Werror

.PHONY: all test

all: build/test_calendar

test: build/test_calendar
	$<

build/test_calendar: test_calendar.c calendar.c calendar.h
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(filter %.c,$^) -o $@
