/* node_end.h: how a node ends, as one part of the core tells another. */
#pragma once

#include "spec/event/outcome.h"
#include "spec/text/json.h"

struct node_end {
    enum status status;
    struct problem problem; /* with no code, its message says why the node is skipped */
    enum stop_reason stop_reason;
    enum node_reason reason;
    json_t *blockers; /* owned */
    char *text;       /* owned: the message, where nothing else holds that */
};

static inline struct node_end node_end_of(struct problem problem, enum stop_reason stop_reason) {
    enum status unpassed = problem.code == ERROR_ABORTED ? STATUS_CANCELLED : STATUS_FAILED;
    return (struct node_end){
        .status = problem.code ? unpassed : STATUS_PASSED, .problem = problem, .stop_reason = stop_reason};
}

/* Takes `message`. */
static inline struct node_end node_end_failed(enum error_code code, char *message) {
    return (struct node_end){
        .status = STATUS_FAILED, .problem = {.code = code, .message = message}, .text = message};
}

static inline void node_end_clear(struct node_end *end) {
    json_decref(end->blockers);
    g_free(end->text);
}
