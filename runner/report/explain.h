/* explain.h: what every report says about a node, put into words once. */
#pragma once

#include "spec/event/state.h"

/* What to do about a failed node's error, or NULL if its mode or its stop reason says that better. */
const char *explain_hint(const struct node_state *node);
/* Why its repair stopped and what to do, or NULL if that is not worth saying. */
const char *explain_repair(const struct node_state *node);
/* Appends a failed node's evidence, mode and hints as lines. What a program printed stands behind a bar. */
void explain_failure(const struct run_state *state, const struct node_state *node, GString *out);
/* The evidence alone, of any failed attempt. */
void explain_evidence(const struct run_state *state, const struct attempt_state *attempt, GString *out);
/* Appends an excerpt of `text`, which may be NULL, behind that bar. */
void explain_quote(GString *out, const char *text);
/* Its command as a line of sh, or "" if it has none. */
char *explain_command(const struct node_state *node);
/* "blocked by a, b". */
char *explain_skip(const struct node_state *node);

/* Its status as reports give it: a trial with no result is pending. */
const char *explain_status(const struct node_state *node);
/* The nodes that are no part of another. The caller frees the array. */
GPtrArray *shown_nodes(const struct run_state *state);
/* Of those. */
int count_nodes(const struct run_state *state, enum status status);
gint64 count_attempts(const struct node_state *node);
/* Passed after an attempt that the checks or the contract had refused, and not by the chance of a flaky
 * check. */
bool was_rescued(const struct node_state *node);
/* What became of the change of a node's latest attempt, which must have one. NULL for a trial. */
const char *explain_change_status(const struct node_state *node);
bool was_cached(const struct node_state *node);
