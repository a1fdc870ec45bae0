/* report.h: the reports of a run. Each is a function of its state alone, so it is the same bytes whenever
 * and wherever it is made. Errors are left on the stream, for ferror. */
#pragma once

#include "spec/event/state.h"

#include <stdio.h>

enum { REPORT_FORMAT = 1 };

typedef void report_writer(const struct run_state *state, FILE *out);
report_writer report_json, report_junit, report_csv, report_otlp, report_markdown;

/* Writes a report to a file, making its folder if need be. */
bool report_save(report_writer *write, const struct run_state *state, const char *path, GError **error);
/* Its two ends. */
FILE *report_open(const char *path, GError **error);
bool report_close(FILE *out, const char *path, GError **error);
/* Writes `text` to `out` and empties it, so that a report of any size is made in little memory. */
void report_flush(GString *text, FILE *out);
/* To nine places, which drops the dust of adding binary fractions. */
double report_round(double real);
/* Puts the member `usage` into an open JSON object. */
void report_put_usage(GString *out, const struct usage *usage);
/* So do these, for other parts of the JSON report. The summary is all but `nodes`. */
void report_put_summary(GString *text, const struct run_state *state);
void report_put_error(GString *out, struct problem problem, const char *hint);
void report_put_checks(GString *out, const char *key, const struct check_result *checks);
void report_put_violations(GString *out, const struct violation *violations);
void report_put_changes(GString *out, const struct node_state *node);
