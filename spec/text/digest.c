#include "spec/text/digest.h"

#include <glib.h>
#include <nettle/base16.h>

struct digest digest_finish(struct sha256_ctx *context) {
    uint8_t sum[SHA256_DIGEST_SIZE];
    struct digest digest = {0};
    sha256_digest(context, sizeof sum, sum);
    base16_encode_update(digest.hex, sizeof sum, sum);
    return digest;
}

struct digest digest_from_hex(const char *hex) {
    struct digest digest = {""};
    g_strlcpy(digest.hex, hex ?: "", sizeof digest.hex);
    return digest;
}

struct digest digest_of(const void *bytes, size_t size) {
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, size, bytes);
    return digest_finish(&context);
}
