/* sources.h: which file of the project a test runner meant. */
#pragma once

#include "spec/event/change.h"

/* `named` if the project has it or `change`, which may be NULL, adds it. For a bare name, as Go and Java
 * print, the one file of the project that has that name. Otherwise NULL. The caller frees it. */
char *sources_locate(const char *project, const struct change *change, const char *named);
