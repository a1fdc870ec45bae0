/* layers.h: the files that a job starts from: the project's tree with changes merged on top. Under
 * `land: branches`, the run's starting commit takes the tree's place. */
#pragma once

#include "runner/job/execution.h"
#include "runner/tree/compose.h"

/* It is made in the loop, and may then be used in any one thread. */
struct layering {
    const struct project *project;
    struct origin origin;
    bool from_commit;
    const GPtrArray
        *changes; /* in order. One with no seq replaces files; any other is merged, if need be by force */
    const GPtrArray *spared;   /* or NULL: paths that stay although the commit has no such file */
    const struct change *last; /* or NULL: it comes after those, and is added as `blend` says */
    enum blend blend;
    bool keeps_last_apart; /* from `edits` */
};

/* It lives in the arena that it was made in. */
struct layers {
    struct edits edits;
    struct blending last;
    GHashTable *merged; /* change → the edits that it came to, if those are not its own */
};

struct layering layers_describe(const struct job_host *host, const GPtrArray *changes);
/* It blocks. */
bool layers_compose(const struct layering *layering, struct arena *arena, struct layers *layers,
                    GError **error);

/* What the change came to in the job's open workspace, or in the tree, as a change that lives as long as the
 * job. */
const struct change *layers_as_seen(struct execution *execution, const struct change *change);
