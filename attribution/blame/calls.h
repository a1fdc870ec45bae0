/* calls.h: the features of tool calls: looking, editing, breaking a command, and looping. */
#pragma once

#include "attribution/blame/features.h"

/* Sets the features from FITTED_FEATURES on. */
void calls_describe(const struct trace *trace, struct candidates *candidates);
