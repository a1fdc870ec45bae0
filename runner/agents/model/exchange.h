/* exchange.h: getting one whole reply from a server that may be busy. */
#pragma once

#include "runner/agents/model/api.h"
#include "runner/http/http.h"

/* Emits usage and every error, and tries again after those that may pass. NULL once it has given up. */
struct reply *exchange(struct http *http, const struct api *api, const json_t *request);
