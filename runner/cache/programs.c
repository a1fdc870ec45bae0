#include "runner/cache/programs.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"

/* A file that changed more lately may change again with no new ctime. */
enum { SETTLED_SECONDS = 2 };

static GMutex lock;
static GHashTable *known; /* a file's device, inode and ctime → its digest */

static bool digest_program(const struct cache_context *context, const char *path, bool may_block,
                           struct digest *digest) {
    struct stat status;
    *digest = (struct digest){""};
    if (!path || fstatat(context->tree, path, &status, 0) != 0)
        return true;
    char identity[64];
    g_snprintf(identity, sizeof identity, "%lx %lx %lx", status.st_dev, status.st_ino,
               nanoseconds_of(status.st_ctim));
    g_mutex_lock(&lock);
    known = known ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    *digest = digest_from_hex(g_hash_table_lookup(known, identity));
    g_mutex_unlock(&lock);
    if (*digest->hex || !may_block)
        return *digest->hex;
    bool is_settled = status.st_ctime < g_get_real_time() / G_USEC_PER_SEC - SETTLED_SECONDS;
    *digest = inputs_digest_file(context, path);
    g_mutex_lock(&lock);
    if (is_settled)
        g_hash_table_insert(known, g_strdup(identity), g_strdup(digest->hex));
    g_mutex_unlock(&lock);
    return true;
}

bool programs_digest(const struct cache_context *context, const struct invocation *search,
                     struct strings names, bool may_block, struct digest *digest) {
    g_autoptr(GString) listing = g_string_new(NULL);
    for (int i = 0; i < names.count; i++) {
        g_autofree char *path = invocation_find(search, names.items[i]);
        struct digest each;
        if (!digest_program(context, path, may_block, &each))
            return false;
        g_string_append_c(g_string_append(listing, each.hex), '\0');
    }
    *digest = digest_of(listing->str, listing->len);
    return true;
}
