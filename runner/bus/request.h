/* request.h: one exchange with a bus, and what its failure means. For runner/bus alone. */
#pragma once

#include "runner/bus/client.h"
#include "runner/http/http.h"

enum { BUS_REPLY_LIMIT = 64 << 20 };

struct bus_request {
    const char *path, *body; /* with no body, a GET */
    int seconds;
    bool too_large; /* set if the reply passed BUS_REPLY_LIMIT */
};

json_t *bus_exchange(struct bus *bus, struct bus_request *request, GError **error);
/* `detail` may be the bus's own text, and `hint` NULL. Returns false. */
bool bus_fail(const struct bus *bus, enum bus_failure failure, const char *detail, const char *hint,
              GError **error);
void bus_fail_transfer(const struct bus *bus, struct http_result result, GError **error);
