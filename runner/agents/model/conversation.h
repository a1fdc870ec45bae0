/* conversation.h: the loop in which a model calls tools until it answers. */
#pragma once

#include "runner/agents/model/api.h"
#include "runner/http/http.h"
#include "verify/policy.h"

struct conversation {
    const struct api *api;
    struct http *http;
    const char *model, *effort; /* each may be NULL */
    unsigned tools;             /* the kinds that the role allows */
    gint64 max_calls;           /* 0 for no limit */
    const struct policy *policy;

    /* conversation.c's own; start them at zero. */
    json_t *messages;
    gint64 calls;
    bool corrected;
};

/* Emits all that happens. True if that ended in an answer. */
bool conversation_run(struct conversation *conversation, const char *prompt);
