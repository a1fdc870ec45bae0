/* present.h: attributed traces as text, JSON and CSV, and their summary. Each function appends whole lines.
 */
#pragma once

#include "runner/traces/source.h"

void present_text(GString *out, const struct trace_source *source);
void present_json(GString *out, const struct trace_source *source);
void present_csv_header(GString *out);
void present_csv(GString *out, const struct trace_source *source);

/* Every subject is counted once: under a mode, or in one of the four counts after `classified`. */
struct summary {
    bool of_judge; /* it counts the judge's labels, and not the rules' */
    gint64 subjects, modes[MAST_MODES], classified;
    gint64 unclassified, infrastructure, passed, unfinished;
};

void summary_add(struct summary *summary, const struct trace_source *source);
void summary_text(GString *out, const struct summary *summary);
void summary_json(GString *out, const struct summary *summary);
