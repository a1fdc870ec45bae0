/* load_source.h: the one way in which a plan's files are read. */
#pragma once

#include "spec/plan/loader.h"

/* Reads a file that `at` names, relative to `folder`, and records it as a source. NULL after a diagnostic.
 * `text`, unless NULL, stands in for the file. */
const struct source *load_source(struct loader *loader, struct place at, const char *folder, const char *name,
                                 const char *text);
