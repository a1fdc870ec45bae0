/* blobs.h: the contents of a run's edits, as files named by digest in the folder `blobs`. Safe in any thread.
 */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* Above this, one sync of the file system is quicker than one for each file. */
enum { MAX_SYNCED_SINGLY = 256 };

/* In the folder of a run's private blobs: a symlink to its other blobs. When they go, so may these. */
#define BLOBS_OWNER "owner"

/* A file that already held a secret must be kept exactly, so it is kept among the user's workspaces instead,
 * where an upload of the project's runs does not take it along. */
bool blob_store(const struct project *project, const struct digest *digest, GBytes *content, GError **error);
/* Stores new content, and returns its version. Its mode is 0 on an error. */
struct version blob_add(const struct project *project, unsigned mode, GBytes *content, GError **error);
GBytes *blob_load(const char *blobs, const struct digest *digest, GError **error);
/* The content with secrets masked: those known now, and those known when it was stored. */
GBytes *blob_load_masked(const struct project *project, const struct digest *digest, GError **error);
/* Whether the folder itself holds the version's content, if it has any. */
bool blob_is_at_hand(const char *blobs, const struct version *version);
bool blobs_sync(const char *blobs, struct edits edits, GError **error);
