/* evidence.h: reducing what a failing command printed to what is worth keeping. Safe in any thread. */
#pragma once

#include "spec/text/digest.h"
#include "spec/text/mask.h"

/* How much of each end of an output is looked at. */
enum { EVIDENCE_SEARCHED = 1 << 20 };

/* As much of an output as is looked at, masked and without escape sequences. NULL if the output will do as it
 * is. */
GString *evidence_clean(struct subject output, const struct mask *mask);

/* All of a short output. Of a long one, the lines that speak of errors, and then its end. */
char *evidence_excerpt(struct subject output);

/* Equal for two outputs that differ only in colours, timings, addresses and temporary paths. */
struct digest evidence_digest(struct subject output);
