/* archive.h: packs a run into one .tar.zst: its events, every file in its folder, and a manifest of sums. */
#pragma once

#include "runner/store/journal.h"
#include "runner/store/store.h"

enum { ARCHIVE_FORMAT = 1 };
#define ARCHIVE_EVENTS "events.jsonl"
#define ARCHIVE_MANIFEST "manifest.json"

/* The archive appears whole or not at all. */
bool archive_run(const struct run_folder *folder, struct journal *journal, GError **error);
