/* findings.h: an attribution as JSON and as text, the same in a run's report and from `fleetrun attribute`.
 */
#pragma once

#include "attribution/attribution.h"

/* Puts the members `blame`, `primary` and `signals` into an open object. */
void findings_put(GString *out, const struct attribution *attribution);
/* Appends a line for the signal's mode, after `title`, and an indented one for each citation. */
void findings_describe(GString *out, const char *title, const struct signal *signal);
