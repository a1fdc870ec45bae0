/* Any bytes can be read as a request to the proxy. What is sent on names the host that was judged. */
#include "tests/fuzz/fuzz.h"

#include "runner/sandbox/proxy_request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(ProxyRequest) request = {0};
    if (!proxy_request_parse((const char *)data, proxy_head_size((const char *)data, size, 0), &request))
        return 0;
    g_autoptr(GString) sent = g_string_new(NULL);
    proxy_request_write(&request, "", sent);
    g_auto(ProxyRequest) again = {0};
    g_assert(proxy_head_size(sent->str, sent->len, 0) == sent->len);
    g_assert(proxy_request_parse(sent->str, sent->len, &again));
    g_assert(g_str_equal(again.host.name, request.host.name) && again.host.port == request.host.port);
    return 0;
}
