/* digest.h: SHA-256, as lower-case hexadecimal. */
#pragma once

#include <nettle/sha2.h>

struct digest {
    char hex[2 * SHA256_DIGEST_SIZE + 1];
};

struct digest digest_of(const void *bytes, size_t size);
/* From its text, which is cut if it is too long; empty for NULL. */
struct digest digest_from_hex(const char *hex);
/* For data that came in pieces, through sha256_init and sha256_update. */
struct digest digest_finish(struct sha256_ctx *context);
