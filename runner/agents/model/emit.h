/* emit.h: printing our events on stdout, each at once. If nobody listens any more, the process exits. */
#pragma once

#include "spec/text/json.h"

/* `type` is "message" or "answer". */
void emit_text(const char *type, const char *text);
void emit_call(const char *id, const char *kind, const char *name, const json_t *input);
void emit_result(const char *id, const char *output, bool failed);
void emit_model(const char *model);
void emit_usage(gint64 input_tokens, gint64 output_tokens);

/* An error from the server or the connection, with 0 for an unknown status or delay. */
void emit_fault(int status, const char *text, gint64 retry_after);
/* These two return false, for `return emit_failure(…)`. */
bool emit_failure(const char *text);
bool emit_cut_off(const char *text);
