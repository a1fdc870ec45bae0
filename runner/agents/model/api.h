/* api.h: the wire format of one API. No I/O. A new one is a file that defines this, and a row in api.c.
 * Every json_t that is returned is a new reference. */
#pragma once

#include "runner/agents/model/reply.h"

struct api {
    const char *name, *default_url, *path;
    const char *key_header;   /* what comes before the key */
    const char *fixed_header; /* sent with every request */
    /* A request with no tools or messages yet. `model` and `effort` may be NULL. */
    json_t *(*begin_request)(const char *model, const char *effort);
    json_t *(*describe_tool)(const char *name, const char *description, json_t *schema);
    reply_reader *read_event;
    /* The message that stands for a reply in later requests. */
    json_t *(*recall)(const struct reply *reply);
    void (*add_result)(json_t *messages, const char *id, const char *output, bool failed);
};

extern const struct api openai_api, anthropic_api;

/* NULL if there is none. */
const struct api *api_named(const char *name);
/* Where requests go, for the caller to free. `base_url` may be NULL, and gets /v1 if it names no version. */
char *api_url(const struct api *api, const char *base_url);
