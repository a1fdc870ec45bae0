/* study.h: the statistics of a run's trials. A pure function of the run's state.
 * A study is a node of the plan that has `trials`; each cell of its matrix is a task, with a tally. */
#pragma once

#include "attribution/statistics.h"
#include "spec/event/trials.h"

#define STUDY_METHOD                                                                                         \
    "unbiased estimates from each task's scored trials; 95% intervals over tasks, paired for differences, "  \
    "from a beta fit to the Bayesian bootstrap with one more task at the extreme; nothing is random"
#define STUDY_ONLY_ARM "all"

enum { MAX_KS = 17 };
enum stage { AFTER_REPAIR, BEFORE_REPAIR, STAGES };
enum measure { PASS_ANY, PASS_ALL, MEASURES }; /* pass@k and pass^k */

/* The values of k that are reported, in rising order. */
struct ks {
    int count;
    gint64 values[MAX_KS];
};

struct estimate {
    gint64 tasks;             /* that have k scored trials; with none, there is no value */
    double value;             /* their mean */
    struct interval interval; /* NAN with a single task */
};

struct estimates {
    struct estimate at[STAGES][MEASURES][MAX_KS]; /* the last index is into the study's `ks` */
};

struct bin {
    const char *name;
    gint64 count;
};

/* The tasks that share a value of the compared axis; without one, all of them. */
struct arm {
    const char *name;
    GPtrArray *tasks; /* of struct node_state: the tallies */
    struct tally total;
    struct estimates estimates;
    struct estimates difference; /* this arm less the first, over the tasks that both have */
    struct usage usage;
    double cost_per_success, tokens_per_success; /* NAN if unknown, or if nothing passed */
    GArray *failures, *pending;                  /* of struct bin, largest first: by label, and by cause */
    GArray *programs, *models;                   /* the same: scored trials by the versions that ran */
};

struct study {
    const char *name, *compare; /* `compare` is NULL without such an axis */
    struct ks ks;
    GPtrArray *arms; /* in the plan's order; never empty */
};

/* Of struct study, in the plan's order. The caller frees the array, before the state. */
GPtrArray *studies_of(const struct run_state *state);

/* For tasks of `count` trials. */
struct ks study_ks(gint64 count);
/* One task's estimate. `k` is at most its scored trials. */
double study_score(struct tally tally, enum stage stage, enum measure measure, gint64 k);
/* As trial_passed_at_once and tally_of, but repair gets no credit for a flaky check that passed at last. */
bool study_passed_unrepaired(const struct node_state *trial);
struct tally study_tally(const struct node_state *task);
const char *study_name(const struct node_state *tally);
/* An object from each axis to the task's label on it, or NULL. */
json_t *study_cell(const struct node_state *tally);
/* With its reviewers' and that of interrupted attempts, but not what went into a result that is void. */
struct usage study_usage(const struct node_state *trial);
