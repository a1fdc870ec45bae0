/* archive.h: packs a run into one .tar.zst: its events, every file in its folder, and a manifest of sums. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"

enum { ARCHIVE_FORMAT = 1, ARCHIVE_FILE_LIMIT = 64 << 20 /* a larger file of the project's is left out */ };
#define ARCHIVE_EVENTS "events.jsonl"
#define ARCHIVE_MANIFEST "manifest.json"

/* The archive appears whole or not at all. */
bool archive_run(const struct run_folder *folder, const struct recorder *recorder, GError **error);
/* Whether a member of this name is a file of the run's folder. */
bool archive_holds(const char *name);
