/* writes.h: which edits a node may make, as told to an agent and as judged afterwards. */
#pragma once

#include "spec/event/change.h"
#include "spec/plan/plan.h"
#include "spec/text/links.h"

/* Appends a section of a prompt, or nothing if the node may change any file. */
void writes_describe(const struct node *node, GString *prompt);

struct refusal {
    const char *clause; /* NULL if the edit is allowed */
    char *message;      /* names the path and the rule, with a hint on how to allow it */
};

/* A copy of the node to judge by, whose globs also match where the symlinks of the project's tree lead. Only
 * links that were there before the node worked may widen what it is allowed, so not those of its workspace.
 * It blocks. */
struct node *writes_through_links(const struct links *tree, struct arena *arena, const struct node *node);

struct refusal writes_judge(const struct plan *plan, const struct node *node, const struct edit *edit);
