#include "runner/store/hashing.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#define PATIENCE (500 * G_TIME_SPAN_MILLISECOND)

enum { BLOCK_SIZE = 1 << 20 };

static _Thread_local char *const *heeded;
static _Thread_local gint64 heeded_since;

void hashing_heed(char *const *halt_reason) {
    heeded = halt_reason;
    heeded_since = g_get_monotonic_time();
}

bool hashing_gives_up(void) {
    if (!heeded || !__atomic_load_n(heeded, __ATOMIC_RELAXED) ||
        g_get_monotonic_time() <= heeded_since + PATIENCE)
        return false;
    errno = ECANCELED;
    return true;
}

bool hashing_digest(const void *bytes, size_t size, struct digest *digest) {
    struct sha256_ctx sum;
    sha256_init(&sum);
    for (size_t done = 0; done < size; done += BLOCK_SIZE) {
        if (hashing_gives_up())
            return false;
        sha256_update(&sum, MIN(size - done, BLOCK_SIZE), (const uint8_t *)bytes + done);
    }
    *digest = digest_finish(&sum);
    return true;
}

bool hashing_digest_file(int fd, struct digest *digest) {
    struct sha256_ctx sum;
    sha256_init(&sum);
    uint8_t block[32 << 10];
    ssize_t size = -1;
    while (!hashing_gives_up() && (size = read(fd, block, sizeof block)) > 0)
        sha256_update(&sum, (size_t)size, block);
    *digest = digest_finish(&sum);
    return !size;
}
