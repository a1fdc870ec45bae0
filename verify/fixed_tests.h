/* fixed_tests.h: whom the original tests bind, and which checks they judge. Paths are from the project's
 * root. */
#pragma once

#include "spec/event/change.h"
#include "spec/plan/plan.h"

/* Whether changing tests is the node's task, as `tests` or `writes` says. */
bool tests_are_editable(const struct node *node);
/* That, or it is to write a test that fails. The checks of later nodes take its tests as given. */
bool tests_are_task_of(const struct node *node);
/* Whether the plan's author has named this very file as one that the node may change. */
bool tests_exempt_file(const struct node *node, const char *path);
/* The first of `edits` to an existing test or to the settings of tests, or NULL. */
const struct edit *edits_find_test(struct edits edits);
/* Whether any of them is to a test, and whether any has EDIT_ALTERS_TESTS. */
bool edits_touch_tests(struct edits edits);
bool edits_alter_tests(struct edits edits);

/* False for a check that is meant to fail, and for a linter or formatter, which reads tests as any other
 * code. `words` is its command, and ends in NULL. */
bool check_may_run_tests(const struct check *check, const char *const *words);
/* Whether these can be seen to start a test runner and do nothing else, even if it never reported. */
bool command_only_runs_tests(const char *const *words, struct subject output);
bool script_only_runs_tests(const char *text);
/* By its words alone. */
bool command_speaks_of_tests(const char *const *words);
bool command_only_relays(const char *const *words); /* so any results that it prints are those of another */
bool command_may_deploy(const char *const *words);
/* The word that may name a shell script which the command runs, or NULL. */
const char *command_script(const char *const *words);
/* Whether a word names the file, or its module, from the folder `dir`, which is "" for the root. */
bool command_names_file(const char *const *words, const char *dir, const char *path);

/* Whether it is a script with a pipe, whose status is then not its runner's, and with no `||` to say that
 * this is meant. */
bool command_hides_status(const char *const *words);
/* How often Python code calls on its test runner to skip a test, or to expect it to fail. */
int source_count_skips(struct subject source);

bool command_runs_make(const char *const *words);

/* The goal for which make says in `output` that it had nothing to do, for the caller to free; or NULL. */
char *make_idle_goal(struct subject output);
/* Whether it is a goal that stands for an action, where others stand for files that may well be up to date.
 */
bool make_goal_is_action(const char *goal);
/* The file or folder that `edits` add, and that make would take for the result of its tests; or NULL. `goal`
 * is what make_idle_goal found. The caller frees it. */
char *make_find_decoy(const char *const *words, const char *goal, struct edits edits);
