#include "runner/agents/model/exchange.h"

#include "runner/agents/model/emit.h"
#include "runner/agents/provider.h"

enum { RETRIES = 3, FIRST_PAUSE = G_USEC_PER_SEC / 2 };
/* Past this the runner does the waiting, since it can give the work to another agent. */
enum { MAX_PAUSE_SIZE = 60 * G_USEC_PER_SEC };

static bool receive(void *reply, const char *bytes, size_t size) {
    return reply_feed(reply, bytes, size);
}

/* Not every server sends the closing event, so a reason for stopping and a clean end will do. */
static bool is_whole(const struct reply *reply, struct http_result result) {
    return result.status == 200 && !reply->error && !reply->defect &&
           (reply->closed || (reply->stop && !result.failure));
}

/* Worded so that provider_classify knows a lost connection. */
static char *describe_fault(const struct reply *reply, struct http_result result) {
    if (result.status >= 300 && result.status < 400)
        return g_strdup("redirects are not followed" HINT "set `base_url` to the final address");
    if (reply->error || result.status > 200)
        return g_strdup(reply->error ?: "no reason given");
    if (!result.status)
        return g_strconcat("connection failed: ", result.failure, NULL);
    return g_strdup("connection closed before the reply was complete");
}

/* Returns whether another try may go better. */
static bool report_fault(const struct reply *reply, struct http_result result) {
    if (result.status == 200 && reply->defect)
        return emit_failure(reply->defect);
    int status = result.status == 200 ? reply->error_status : result.status;
    g_autofree char *text = describe_fault(reply, result);
    enum provider_fault fault = provider_classify(status, text);
    g_autofree char *with_status = !fault && status ? g_strdup_printf("HTTP %d: %s", status, text) : NULL;
    emit_fault(status, with_status ?: text, result.retry_after);
    return fault && !provider_fault_is_lasting(fault);
}

/* Spread out, so that agents that were turned away together don't come back together. */
static void pause_before_retry(int retries, gint64 retry_after) {
    int back_off = FIRST_PAUSE << retries;
    g_usleep((gulong)(MAX(back_off, retry_after) + g_random_int_range(0, back_off / 4)));
}

enum { BYTES_PER_TOKEN = 3 }; /* low, so that an estimate errs towards the dearer */

struct reply *exchange(struct http *http, const struct api *api, const json_t *request) {
    g_autoptr(GString) body = g_string_new(NULL);
    json_append_plain(body, request);
    for (int retries = 0;; retries++) {
        g_autoptr(Reply) reply = reply_new(api->read_event);
        struct http_result result = http_post(http, body->str, receive, reply);
        reply_finish(reply);
        if (reply->counted)
            emit_usage(reply->input_tokens + reply->cache_read_tokens + reply->cache_write_tokens,
                       reply->output_tokens);
        else if (reply->content_size) /* it was made, and will be billed, even if the stream broke before the
                                         count */
            emit_usage((gint64)body->len / BYTES_PER_TOKEN,
                       (gint64)reply->content_size / BYTES_PER_TOKEN + 1);
        if (is_whole(reply, result))
            return g_steal_pointer(&reply);
        if (!report_fault(reply, result) || retries == RETRIES || result.retry_after > MAX_PAUSE_SIZE)
            return NULL;
        pause_before_retry(retries, result.retry_after);
    }
}
