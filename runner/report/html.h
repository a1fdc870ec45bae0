/* html.h: the page of runner/page/, and the JSON that it shows, which runner/page/types.js describes. Each
 * result depends on the run alone. Errors are left on the stream, for ferror. */
#pragma once

#include "runner/store/store.h"
#include "spec/trace/state.h"

#include <stdio.h>

/* The page with no data, which then asks its server. It carries its own Content-Security-Policy. */
void html_shell(FILE *out);
/* A run's summary, and a row for each node. */
void html_put_run(const struct run_state *state, FILE *out);
/* One node's attempts, with the prompts and patches in `folder`. */
void html_put_node(const struct run_state *state, const struct run_folder *folder,
                   const struct node_state *node, FILE *out);
/* Writes the page with all of that in it. */
bool html_save(const struct run_state *state, const struct run_folder *folder, const char *path,
               GError **error);
