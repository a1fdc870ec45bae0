/* landing.h: the work that the core's merge queue asks for, but for branches. What is slow is done in a
 * worker, and each answer comes from the loop, as an input for the core. */
#pragma once

#include "runner/core/core.h"
#include "runner/job/execution.h"

/* Takes `error`, which is NULL unless fleetrun cannot go on. */
typedef void landing_answer(void *data, struct core_input input, GError *error);

struct lander *lander_new(const struct job_host *host, landing_answer *answer, void *data);
void lander_free(struct lander *lander);

void lander_fit(struct lander *lander, const struct action *action);
/* No workspace is opened until the answer has been given. */
void lander_land(struct lander *lander, const struct action *action);

/* Records a landing that was over when the run was killed, and had yet to be recorded. It blocks. */
void landing_recover(const struct job_host *host);
/* Writes the run's patch. Events up to `seq_at_start` are from before a resume. It blocks. */
bool landing_write_patch(const struct job_host *host, gint64 seq_at_start, GError **error);
