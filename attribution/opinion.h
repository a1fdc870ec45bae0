/* opinion.h: a model's second opinion on a trace: what it is asked, the form of its answer, and that answer
 * as an attribution. Nothing here calls a model. */
#pragma once

#include "attribution/attribution.h"
#include "spec/text/digest.h"

/* Names the trace by its content, so that an opinion can be found again. */
struct digest opinion_key(const struct trace *trace);

/* Appends the definitions, the trace and the rules' findings as a prompt. `ending` says how the work ended,
 * or is NULL. Returns the JSON Schema of an answer, which lets it cite only the steps that it was shown. */
json_t *opinion_ask(const struct trace *trace, const struct attribution *rules, const char *ending,
                    GString *prompt);

/* Gives the attribution its `judge`. `opinion` has the judge's `agent`, `model` and `answer`.
 * A label that cites no real step is dropped. `attempt` is 0 for another tool's log. */
void opinion_attach(struct attribution *attribution, const struct trace *trace, gint64 attempt,
                    const json_t *opinion);
