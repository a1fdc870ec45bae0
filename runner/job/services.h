/* services.h: a node's servers, in the job's open workspace. Each starts once the one before it is ready. */
#pragma once

#include "runner/job/execution.h"

struct services_request {
    const char *label; /* that the names of their logs start with */
    void (*done)(void *data);
    void *data;
};

/* Why they are not all up. All of it lives as long as the job. */
struct service_failure {
    const char *message; /* "the service `web` exited with 1 before it was ready" */
    bool is_broken;      /* the plan or the machine is at fault, and not the code */
};

/* It lives as long as the job. */
struct servers *services_new(struct execution *execution);
/* `done` follows once all are ready, one has failed, or the job is stopped. Stop them in any case. */
void services_start(struct servers *servers, struct services_request request);
/* NULL if they were all ready. */
const struct service_failure *services_failure(const struct servers *servers);
/* Says that one has ended by itself since; or NULL. */
const char *services_lost(const struct servers *servers);
/* The end of what each has printed, masked, for the caller to free; NULL if that is nothing. */
char *services_quote(const struct servers *servers);
/* `done` follows once their processes are gone. */
void services_stop(struct servers *servers, void (*done)(void *data), void *data);
