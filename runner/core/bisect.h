/* bisect.h: drives one search for the change that breaks a check, with a probe job for each try. */
#pragma once

#include "runner/core/output.h"

struct bisect_changes {
    const GPtrArray *given; /* are in every try; or NULL. It must outlive the search */
    GPtrArray *searched;
    const struct change *own; /* to try on top of them, or NULL */
};

/* Searches for what breaks the check with this index of the node's latest attempt. */
struct bisect *bisect_new(const struct node *node, const struct attempt_state *attempt, int check,
                          struct bisect_changes changes);
void bisect_free(struct bisect *bisect);

/* Starts the next try, as the probe with this number. False if there is none. */
bool bisect_probe(struct bisect *bisect, struct output *output, int number);
/* A probe whose check gave no answer ends the search. */
void bisect_note(struct bisect *bisect, const struct job_result *result);

struct bisect_finding {
    bool is_complete;
    bool always_fails;            /* even with none of them */
    const struct change *culprit; /* or NULL */
    struct digest first_failure;  /* how the check failed with all of them */
    json_t *probes;               /* each one's changes and result; the search owns it */
};
struct bisect_finding bisect_finding(const struct bisect *bisect);
