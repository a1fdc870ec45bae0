/* dashboard.h: what the server answers. It reads journals as any other command does, so no run waits for it.
 */
#pragma once

#include "runner/serve/access.h"
#include "runner/serve/server.h"

typedef struct dashboard Dashboard;

/* Borrows both. */
struct dashboard *dashboard_new(const char *root, const struct access *access);
void dashboard_free(struct dashboard *dashboard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dashboard, dashboard_free)

/* Its `data` is the dashboard. */
server_handler dashboard_answer;
