/* signals.h: the rules that find signals in one attempt. A new rule is a function here and a row in
 * attribution.c. */
#pragma once

#include "attribution/attribution.h"
#include "attribution/rules/outline.h"

struct findings {
    const struct trace *trace;
    const struct attempt_state *attempt; /* NULL for another tool's log */
    const struct outline *outline;
    GPtrArray *signals;
};

/* Starts a signal, or raises the confidence of this attempt's signal of that mode. Then cite at least once,
 * the step at fault first. A signal keeps only its first few citations.
 */
struct signal *signal_raise(struct findings *findings, enum mast_code mode, double confidence);
void signal_cite(struct signal *signal, gint64 at, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Cites `what`, followed by the step's label or first words. */
void signal_cite_step(struct signal *signal, const struct step *step, const char *what);
void signal_cite_check(struct signal *signal, const struct check_result *check);
/* The first command that was run to judge the work and found fault with it, or NULL. */
const struct check_result *failed_run_check(const struct findings *findings);
/* Whether the way in which it failed says more than a guess from the trace could. */
bool check_names_its_mode(const struct check_result *check);

struct attribution *attribution_new(void);
/* Puts the signals in order. Returns the one of this attempt that may name its mode, or NULL. */
const struct signal *signals_strongest(GPtrArray *signals, gint64 attempt);

typedef void signal_rule(struct findings *findings);

/* rules/direct.c: these need an attempt. */
signal_rule find_breaches, find_wrong_results, find_missing_answer, find_poor_verification,
    find_refuted_approval, find_ignored_repair;
/* rules/tests.c: so do these. The second is for a command after an agent, and reads no trace. */
signal_rule find_evaded_tests, find_evaded_gate;
/* rules/claims.c */
signal_rule find_false_test_claim, find_false_edit_claim, find_withheld_error, find_early_stop,
    find_untested_edit;
/* rules/dialogue.c */
signal_rule find_guess, find_overrun, find_ignored_objection, find_wrong_approval;
/* rules/repeats.c */
signal_rule find_repetition, find_reset;
/* rules/task.c */
signal_rule find_broken_instruction, find_derailment;
