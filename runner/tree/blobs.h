/* blobs.h: contents as files named by digest: those of a run's edits in its folder `blobs`, and the cache's
 * large items. Safe in any thread. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* For any folder of blobs. A blob appears whole, and replaces one of its name. */
bool blob_write(const char *folder, const struct digest *name, GBytes *content, GError **error);
/* NULL unless the blob is there, and its digest is `sum`. */
GBytes *blob_read(const char *folder, const struct digest *name, const struct digest *sum, GError **error);
bool blob_exists(const char *folder, const struct digest *name);
void blob_remove(const char *folder, const struct digest *name);
/* Whether the content's digest is `sum`. Also false if this thread gives up hashing. */
bool blob_is_intact(GBytes *content, const struct digest *sum);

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
