/* worth.h: what a node's verdict rests on: the tests that ran, and whatever makes a pass worth less. */
#pragma once

#include "spec/event/state.h"

#define CHANGED_NOTHING "changed nothing; its checks already passed"

/* The list of checks that gave the node its verdict, or NULL. */
const struct check_result *worth_checks(const struct node_state *node);
/* "12 tests, 3 fixed, 0 broken", over its own among those; NULL if none reported tests. The caller frees it.
 */
char *worth_count_tests(const struct node_state *node);

bool worth_is_flaky(const struct node_state *node);
/* It passed with no edit, though its agent was free to make one, under checks that judge files. */
bool worth_changed_nothing(const struct node_state *node);

/* "the check `NAME` both passed and failed on the same tree". The caller frees it. */
char *worth_explain_flaky(const char *name);
/* Appends a line if it changed nothing, and one for each flaky check and each note. */
void worth_describe(const struct node_state *node, GString *out);
/* Whether it passed, and there is more to say than that. */
bool worth_is_limited(const struct node_state *node);
