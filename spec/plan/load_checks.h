/* load_checks.h: reads a node's `verify` list, and adds the checks that its role implies. */
#pragma once

#include "spec/plan/form.h"

value_reader read_checks; /* into a struct checks; a `review` is left for load_reviewer */
value_reader read_schema; /* inline or by its file's name, into a pointer */

/* Leaves the old list as it was, since others may share it. */
void add_check(struct loader *loader, struct checks *checks, struct check check);
void add_role_checks(struct loader *loader, struct node *node);
