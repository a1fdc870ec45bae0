/* outputs.h: the options that ask for reports, and writing what they ask for. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"
#include "spec/plan/plan.h"

enum output {
    OUTPUT_JUNIT,
    OUTPUT_CSV,
    OUTPUT_HTML,
    OUTPUT_MARKDOWN,
    OUTPUT_OTLP,
    OUTPUT_PATCH,
    OUTPUT_ARCHIVE,
    OUTPUTS
};

typedef struct outputs {
    gboolean json;
    char *paths[OUTPUTS]; /* NULL for one that is not wanted */
} Outputs;

// clang-format off
#define FILE_OPTION(outputs, name, output, help) \
    {name, 0, 0, G_OPTION_ARG_FILENAME, &(outputs).paths[output], help, "FILE"}
#define REPORT_OPTIONS(outputs) \
    {"json", 0, 0, G_OPTION_ARG_NONE, &(outputs).json, "Print the report as JSON, alone on stdout", NULL}, \
    FILE_OPTION(outputs, "junit", OUTPUT_JUNIT, "Write the report as JUnit XML"), \
    FILE_OPTION(outputs, "csv", OUTPUT_CSV, "Write a row for each trial, or each node, as CSV"), \
    FILE_OPTION(outputs, "html", OUTPUT_HTML, "Write the report as one self-contained page"), \
    FILE_OPTION(outputs, "markdown", OUTPUT_MARKDOWN, "Write the report as Markdown, for a pull request"), \
    FILE_OPTION(outputs, "otlp", OUTPUT_OTLP, "Write the run as OpenTelemetry spans, in OTLP/JSON"), \
    FILE_OPTION(outputs, "patch", OUTPUT_PATCH, "Write the accepted changes as a patch")
#define OUTPUT_OPTIONS(outputs) \
    REPORT_OPTIONS(outputs), FILE_OPTION(outputs, "archive", OUTPUT_ARCHIVE, "Copy the run's archive here")
// clang-format on

void outputs_clear(struct outputs *outputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outputs, outputs_clear)

bool outputs_any(const struct outputs *outputs);
/* The options that ask for the same files, each after a space, for a shell. The caller frees it. */
char *outputs_spell(const struct outputs *outputs);
/* Refuses a destination that would overwrite one of the plan's files, the file `input` or another report.
 * Either may be NULL. Like outputs_write, it prints what is wrong. */
bool outputs_check(const struct outputs *outputs, const struct plan *plan, const char *input);
/* Removes what an earlier run wrote there, so that a run that is killed leaves no old pass behind. */
void outputs_remove_stale(const struct outputs *outputs);
/* Writes all that it can. `archive` is the run's own, or NULL if it could not be made; `folder` is NULL if
 * there is only that. */
bool outputs_write(const struct outputs *outputs, const struct run_state *state, const char *archive,
                   const struct run_folder *folder);
