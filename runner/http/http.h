/* http.h: HTTP requests, with the reply's body handed over as it arrives. No redirect is followed.
 *
 * libcurl is loaded on first use: linking it and its libraries would slow every start of fleetrun. */
#pragma once

#include "spec/text/failure.h"

#include <signal.h>

typedef struct http Http;

/* `headers` are whole lines, up to a NULL. */
struct http *http_new(const char *url, const char *const *headers, GError **error);
void http_free(struct http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Sends the next requests to `url`, and gives each at most `seconds`. */
void http_aim(struct http *http, const char *url, int seconds);

/* While one of these signals is pending, a request that stalls times out within about a second. */
void http_heed_signals(struct http *http, const sigset_t *blocked);

/* Returns false to end the transfer. */
typedef bool http_receiver(void *data, const char *bytes, size_t size);

enum http_cause { HTTP_OTHER, HTTP_REFUSED, HTTP_NO_HOST, HTTP_TIMED_OUT };
/* What one of libcurl's error codes means. */
enum http_cause http_cause_of(int code);

struct http_result {
    int status;            /* 0 if none came */
    gint64 retry_after;    /* 0 if the server named no time */
    const char *failure;   /* why the transfer did not reach its end, or NULL; static */
    enum http_cause cause; /* of the failure */
};

struct http_result http_post(struct http *http, const char *body, http_receiver *receiver, void *data);
struct http_result http_get(struct http *http, http_receiver *receiver, void *data);
