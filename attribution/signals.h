/* signals.h: the rules that find signals in one attempt. A new rule is a function here and a row in
 * attribution.c. */
#pragma once

#include "attribution/attribution.h"

struct findings {
    const struct trace *trace;
    const struct attempt_state *attempt; /* NULL for another tool's log */
    GPtrArray *signals;
};

/* Starts a signal, or raises the confidence of this attempt's signal of that mode. Then cite at least once.
 */
struct signal *signal_raise(struct findings *findings, enum mast_code mode, double confidence);
void signal_cite(struct signal *signal, gint64 at, const char *format, ...) G_GNUC_PRINTF(3, 4);

typedef void signal_rule(struct findings *findings);

signal_rule find_breaches, find_wrong_results, find_missing_answer, find_poor_verification; /* direct.c */
