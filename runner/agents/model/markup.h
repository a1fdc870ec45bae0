/* markup.h: spotting a tool call that the model wrote out as text, and that its server failed to parse. */
#pragma once

#include <stdbool.h>

/* True if there is nothing else to the text. Prose that mentions or quotes such markup does not count. */
bool markup_is_all(const char *text);
