/* landing.h: the work that the core's merge queue asks for. What is slow is done in a worker. */
#pragma once

#include "runner/job/execution.h"

/* Takes `error`, which is NULL unless the landing failed. */
typedef void landing_done(void *data, struct conflict conflict, GError *error);

/* Finds the first of `changes` that does not fit on those before it and, under `land: tree`, on the tree. */
void landing_fit(const struct job_host *host, const GPtrArray *changes, landing_done *then, void *data);
/* Lands all of them or none. No workspace is opened until `then` has returned. */
void landing_write(const struct job_host *host, const GPtrArray *changes, landing_done *then, void *data);

/* Writes the run's patch. Events up to `seq_at_start` are from before a resume. It blocks. */
bool landing_write_patch(const struct job_host *host, gint64 seq_at_start, GError **error);
