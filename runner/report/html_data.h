/* html_data.h: the two kinds of JSON object that html.c hands to the page. Each is appended on one line. */
#pragma once

#include "runner/store/store.h"
#include "spec/trace/state.h"

void html_append_run(GString *out, const struct run_state *state);
/* Longer texts are cut to about `room` bytes, and long traces in proportion. */
void html_append_node(GString *out, const struct run_state *state, const struct run_folder *folder,
                      const struct node_state *node, size_t room);
/* Its command as a line of sh, or "" if it has none. The caller frees it. */
char *html_command(const struct node_state *node);
