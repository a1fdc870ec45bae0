/* hashing.h: digests of large files, which a run that is stopping need not wait for. */
#pragma once

#include "spec/text/digest.h"

#include <stdbool.h>

/* Lets this thread give up once *halt_reason is set, until it is called with NULL. It is for work that may
 * fail at no cost but a miss in the cache. The first half second is never cut short. */
void hashing_heed(char *const *halt_reason);
bool hashing_gives_up(void);

/* False, with errno set, if it gave up. */
bool hashing_digest(const void *bytes, size_t size, struct digest *digest);
/* The same for the rest of a file, which may also fail to be read. */
bool hashing_digest_file(int fd, struct digest *digest);
