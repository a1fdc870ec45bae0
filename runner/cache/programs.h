/* programs.h: the content of the programs that a command names, as one digest. */
#pragma once

#include "runner/cache/context.h"
#include "runner/process/spawn.h"

/* `search` has the folder and PATH by which they are found. Unless it `may_block`, it returns false rather
 * than read a program. */
bool programs_digest(const struct cache_context *context, const struct invocation *search,
                     struct strings names, bool may_block, struct digest *digest);
