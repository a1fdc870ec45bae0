/* report.h: the reports of a run. Each is a function of its state alone, so it is the same bytes whenever
 * and wherever it is made. Errors are left on the stream, for ferror. */
#pragma once

#include "spec/trace/state.h"

#include <stdio.h>

enum { REPORT_FORMAT = 1 };

typedef void report_writer(const struct run_state *state, FILE *out);
report_writer report_json, report_junit, report_csv;

/* Writes a report to a file, making its folder if need be. */
bool report_save(report_writer *write, const struct run_state *state, const char *path, GError **error);
/* Writes `text` to `out` and empties it, so that a report of any size is made in little memory. */
void report_flush(GString *text, FILE *out);
/* To nine places, which drops the dust of adding binary fractions. */
double report_round(double real);
/* Puts the member `usage` into an open JSON object. */
void report_put_usage(GString *out, const struct usage *usage);
