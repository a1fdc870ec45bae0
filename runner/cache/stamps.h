/* stamps.h: which files were touched between two surveys by inputs_read or inputs_stamp. */
#pragma once

#include <glib.h>

/* The paths that are new, gone or touched, which the trees own. */
GPtrArray *stamps_compare(GTree *before, GTree *now);
