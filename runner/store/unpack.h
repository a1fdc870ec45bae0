/* unpack.h: reads a run back from its archive. Nothing in it is run. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"
#include "spec/text/digest.h"

enum {
    ARCHIVE_LINE_LIMIT = 256 << 20, /* of one event, and of the manifest */
    ARCHIVE_MEMBER_LIMIT = 2 * 1000 * 1000,
};
#define ARCHIVE_EVENTS_LIMIT ((gint64)4 << 30)
#define ARCHIVE_SIZE_LIMIT ((gint64)32 << 30) /* of all members, unpacked */

/* NULL if the archive is unreadable, of a newer format, past a limit, or differs from its manifest in any
 * member. Writes nothing. */
struct run_state *unpack_state(const char *path, GError **error);
/* The same, and gives the sum of the report that the archive holds. */
struct run_state *unpack_state_and_sum(const char *path, struct digest *report, GError **error);

/* Makes the run's folder again, journal and all, under `root`, and writes nowhere else. Only once all of the
 * archive has been verified is anything written. */
struct run_folder *unpack_run(const char *path, const char *root, GError **error);
