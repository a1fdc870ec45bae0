/* findings.h: an attribution as JSON and as text, the same in a run's report and from `fleetrun attribute`.
 */
#pragma once

#include "attribution/attribution.h"

/* Puts the members `blame`, `primary`, `signals` and perhaps `judge` into an open object. */
void findings_put(GString *out, const struct attribution *attribution);
/* Appends a line for the signal's mode, after `title`, and an indented one for each citation. */
void findings_describe(GString *out, const char *title, const struct signal *signal);
/* The same for each label of the judge's, if there is one. */
void findings_describe_judge(GString *out, const struct attribution *attribution);
/* Puts the member `root_causes`. */
void findings_put_root_causes(GString *out, const struct run_state *state);
