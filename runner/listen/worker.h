/* worker.h: serves a bus with a plan, one fact at a time, until a signal. Everything is printed here. */
#pragma once

#include "runner/bus/client.h"
#include "runner/session/session.h"

/* `model` is as for job_start. Returns the exit status. */
int worker_serve(const struct session *model, const char *root, struct bus *bus);
