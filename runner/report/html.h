/* html.h: the page of runner/page/, and the JSON that it shows, which runner/page/types.js describes. Each
 * result depends on the run alone. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"

enum { HTML_MOST_ROOM = 64 << 10 };

/* The page with no data, which then asks its server. It carries its own Content-Security-Policy. */
void html_append_shell(GString *out);
/* A run's summary and a row for each node, on one line. */
void html_append_run(GString *out, const struct run_state *state);
/* One node's attempts on one line, with the prompts and patches in `folder`. Longer texts are cut to about
 * `room` bytes, and long traces in proportion. */
void html_append_node(GString *out, const struct run_state *state, const struct run_folder *folder,
                      const struct node_state *node, size_t room);
/* Writes the page with all of that in it. */
bool html_save(const struct run_state *state, const struct run_folder *folder, const char *path,
               GError **error);
