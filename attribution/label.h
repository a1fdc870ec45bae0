/* label.h: the one main label of a failure, by which failures are counted. */
#pragma once

#include "spec/event/state.h"

#define LABEL_UNCLASSIFIED "unclassified"

struct label {
    const char *name;      /* a MAST code, a cause, or LABEL_UNCLASSIFIED; it is never freed */
    const char *source;    /* "rule" or "model"; NULL if it is unclassified */
    gint64 attempt, event; /* the `attempt` and `seq` of the event behind it */
};

/* The provider's fault or the error code. NULL for work that was judged and refused, which may yet have a
 * mode that the rules missed. */
const char *label_cause(struct problem problem);
/* For a failed node: the rules' mode, else its cause, else a judge's mode. */
struct label label_of(const struct node_state *node);
