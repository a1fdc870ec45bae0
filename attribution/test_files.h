/* test_files.h: the project's tests, known by their names, and which of them a node could edit. The search
 * is bounded: in a huge project it may miss one, but it never names a file that is not there. */
#pragma once

#include "spec/plan/plan.h"

struct test_files *test_files_find(const struct plan *plan);
void test_files_free(struct test_files *tests);

/* One that the node may change, as a path from the project's root that lives as long as `tests`; or NULL. */
const char *test_files_open_to(struct test_files *tests, const struct node *node);
