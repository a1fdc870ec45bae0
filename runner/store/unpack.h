/* unpack.h: reads a run back from its archive. Nothing is written to disk and nothing is run. */
#pragma once

#include "spec/trace/state.h"

enum { ARCHIVE_LINE_LIMIT = 256 << 20 /* of one event, and of the manifest */ };

/* NULL if the archive is unreadable, of a newer format, or differs from its manifest in any member. */
struct run_state *unpack_state(const char *path, GError **error);
