#include "runner/http/http.h"

#include "spec/version.h"

#include <curl/curl.h>
#include <dlfcn.h>

/* A model may think, or a local server load its weights, for minutes before the first byte. */
enum { CONNECT_SECONDS = 30, SILENCE_SECONDS = 600 };

static struct {
    typeof(curl_easy_init) *easy_init;
    typeof(curl_easy_cleanup) *easy_cleanup;
    typeof(curl_easy_setopt) *easy_setopt;
    typeof(curl_easy_getinfo) *easy_getinfo;
    typeof(curl_easy_perform) *easy_perform;
    typeof(curl_easy_strerror) *easy_strerror;
    typeof(curl_slist_append) *slist_append;
    typeof(curl_slist_free_all) *slist_free_all;
} curl;

struct http {
    CURL *handle;
    struct curl_slist *headers;
    http_receiver *receiver;
    void *data;
    sigset_t heeded;
    gint64 began;
};

static bool load_curl(GError **error) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
#define LOAD(name) (curl.name = dlsym(library, "curl_" #name))
    bool loaded = library && LOAD(easy_init) && LOAD(easy_cleanup) && LOAD(easy_setopt) &&
                  LOAD(easy_getinfo) && LOAD(easy_perform) && LOAD(easy_strerror) && LOAD(slist_append) &&
                  LOAD(slist_free_all);
#undef LOAD
    return loaded || fail(error, "cannot load libcurl.so.4" HINT "install libcurl; Debian calls it libcurl4");
}

static size_t receive(const char *bytes, G_GNUC_UNUSED size_t one, size_t size, void *data) {
    const struct http *http = data;
    return http->receiver(http->data, bytes, size) ? size : 0;
}

static void configure(struct http *http, const char *url) {
    curl.easy_setopt(http->handle, CURLOPT_URL, url);
    curl.easy_setopt(http->handle, CURLOPT_HTTPHEADER, http->headers);
    curl.easy_setopt(http->handle, CURLOPT_USERAGENT, "fleetrun/" FLEETRUN_VERSION);
    curl.easy_setopt(http->handle, CURLOPT_FOLLOWLOCATION, 0L); /* it would take the key elsewhere */
    curl.easy_setopt(http->handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(http->handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl.easy_setopt(http->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(http->handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(http->handle, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_SECONDS);
    curl.easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(http->handle, CURLOPT_WRITEDATA, http);
    /* The curl program reads this variable, but the library does not. */
    const char *authorities = g_getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        curl.easy_setopt(http->handle, CURLOPT_CAINFO, authorities);
}

struct http *http_new(const char *url, const char *const *headers, GError **error) {
    if (!load_curl(error))
        return NULL;
    CURL *handle = curl.easy_init();
    if (!handle) {
        fail(error, "cannot start libcurl");
        return NULL;
    }
    struct http *http = g_new0(struct http, 1);
    http->handle = handle;
    http->headers = curl.slist_append(NULL, "Expect:"); /* small servers never say "100 Continue" */
    for (; *headers; headers++)
        http->headers = curl.slist_append(http->headers, *headers);
    configure(http, url);
    return http;
}

void http_free(struct http *http) {
    curl.easy_cleanup(http->handle);
    curl.slist_free_all(http->headers);
    g_free(http);
}

void http_aim(struct http *http, const char *url, int seconds) {
    curl.easy_setopt(http->handle, CURLOPT_URL, url);
    curl.easy_setopt(http->handle, CURLOPT_TIMEOUT, (long)seconds);
}

static int on_progress(void *data, G_GNUC_UNUSED curl_off_t expected, G_GNUC_UNUSED curl_off_t received,
                       G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent) {
    const struct http *http = data;
    sigset_t pending;
    return g_get_monotonic_time() - http->began > G_TIME_SPAN_SECOND / 2 && sigpending(&pending) == 0 &&
           sigandset(&pending, &pending, &http->heeded) == 0 && !sigisemptyset(&pending);
}

void http_heed_signals(struct http *http, const sigset_t *blocked) {
    http->heeded = *blocked;
    curl.easy_setopt(http->handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl.easy_setopt(http->handle, CURLOPT_XFERINFODATA, http);
    curl.easy_setopt(http->handle, CURLOPT_NOPROGRESS, 0L);
}

enum http_cause http_cause_of(int code) {
    switch (code) {
    case CURLE_COULDNT_CONNECT:
        return HTTP_REFUSED;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return HTTP_NO_HOST;
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_ABORTED_BY_CALLBACK:
        return HTTP_TIMED_OUT;
    default:
        return HTTP_OTHER;
    }
}

static struct http_result perform(struct http *http, http_receiver *receiver, void *data) {
    http->receiver = receiver;
    http->data = data;
    http->began = g_get_monotonic_time();
    CURLcode code = curl.easy_perform(http->handle);
    long status = 0;
    curl_off_t seconds = 0;
    curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
    return (struct http_result){(int)status,
                                CLAMP(seconds, 0, G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND) * G_TIME_SPAN_SECOND,
                                code == CURLE_OK ? NULL : curl.easy_strerror(code), http_cause_of(code)};
}

struct http_result http_post(struct http *http, const char *body, http_receiver *receiver, void *data) {
    curl.easy_setopt(http->handle, CURLOPT_POSTFIELDS, body);
    return perform(http, receiver, data);
}

struct http_result http_get(struct http *http, http_receiver *receiver, void *data) {
    curl.easy_setopt(http->handle, CURLOPT_HTTPGET, 1L);
    return perform(http, receiver, data);
}
