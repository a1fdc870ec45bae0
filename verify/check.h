/* check.h: judging one acceptance check. The caller runs the command or opens the file that a check
 * names, and hands over what it saw; nothing here starts a process. */
#pragma once

#include "spec/event/change.h"
#include "spec/event/outcome.h"
#include "spec/plan/scope.h"
#include "spec/text/digest.h"
#include "spec/text/mask.h"

/* The clause of a well-formed verdict that says no. Asking the reviewer again is no repair. */
#define CLAUSE_REJECTED "approve"

/* And of an answer that is no verdict, or no graph of tasks. */
#define CLAUSE_FORMAT "format"

/* A check with its values filled in. */
struct ready_check {
    const struct check *check;
    char *name, *file, *results, *matches, *not_matches;
};

/* `name` is set even on an error. Clear it either way. */
bool check_prepare(const struct check *check, struct scope *scope, struct ready_check *ready, GError **error);
void ready_check_clear(struct ready_check *ready);
const char *check_kind_name(enum check_kind kind);

struct observation {
    struct subject text;     /* the command's stdout and stderr, the file's content, or the node's output */
    const struct mask *mask; /* for what is quoted of it */
    int exit;
    struct edits edits;
    const char *mishap; /* how a command ended other than by exiting, why a file could not be read, or why the
                           plan refuses the tasks */
};

struct verdict {
    const char *clause; /* the part that failed; NULL if the check passed */
    char *message, *evidence;
    struct digest digest; /* of the failure's detail */
};

/* Safe in any thread. */
struct verdict check_judge(const struct ready_check *ready, const struct observation *seen);
/* The evidence that a verdict would have, for the caller to free. Sets *digest too, if that is not NULL. */
char *check_quote(const struct observation *seen, struct digest *digest);
void verdict_clear(struct verdict *verdict);
