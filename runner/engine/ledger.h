/* ledger.h: which accepted changes a node builds on, and which may land. It only reads the plan and the
 * state. Every list is of `struct change`, in the order in which they apply, and is the caller's to free. */
#pragma once

#include "runner/engine/run.h"

/* Whether the change belongs to a passed node, changes something, and has yet to land. */
bool ledger_is_waiting(const struct run *run, const struct change *change);
GPtrArray *ledger_waiting(const struct run *run);
GPtrArray *ledger_landed(const struct run *run);

/* The waiting changes of the node's ancestors and of those it takes turns with, and all that they build on.
 * Sets *blocker, if given, to an ancestor that has failed since it passed, or NULL. */
GPtrArray *ledger_stack(struct run *run, const struct node *node, const char **blocker);
/* Those of a command's stack that it may not see: they are held, and it does not need their authors. */
GPtrArray *ledger_unapproved(const struct run *run, const struct node *node, const GPtrArray *stack);
/* What the node's workspace holds: its stack, less those. */
GPtrArray *ledger_layers(struct run *run, const struct node *node);
/* What `change` was made on, less what has landed or been dropped since. */
GPtrArray *ledger_bases(const struct run *run, const struct change *change);
/* The accepted changes that the node's latest attempt found in place, landed or not. */
GPtrArray *ledger_inherited(const struct run *run, const struct node *node);
/* Those that a reviewer is to judge. */
GPtrArray *ledger_reviewed(const struct run *run, const struct node *reviewer);
/* A change that this one builds on and that will never land, or NULL. */
const struct change *ledger_lost_base(const struct run *run, const struct change *change);

/* Those of `changes` that still wait for a reviewer's approval, or build on one that does. */
GPtrArray *ledger_held(const struct run *run, const GPtrArray *changes);
/* The reviewers that follow the change's author and have not approved. This list is of `struct node`. */
GPtrArray *ledger_reviewers(const struct run *run, const struct change *change);

/* Those nodes whose `run` and `file` checks must pass on the tree with `changes` added, as they have not seen
 * one of them. With `final`, that includes nodes that `baseline` passed. This list is of `struct node`. */
GPtrArray *ledger_unchecked(const struct run *run, const GPtrArray *changes, bool final);
