#include "runner/cache/programs.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/tree/index.h"

static GMutex lock;
static GHashTable *known; /* the name of a file's stamp → its digest */

static bool digest_program(const struct cache_context *context, const char *path, bool may_block,
                           struct digest *digest) {
    struct stat status;
    *digest = (struct digest){""};
    if (!path || fstatat(context->tree, path, &status, 0) != 0)
        return true;
    struct digest name = stamp_name(&status);
    g_mutex_lock(&lock);
    known = known ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    *digest = digest_from_hex(g_hash_table_lookup(known, name.hex));
    g_mutex_unlock(&lock);
    if (*digest->hex || !may_block)
        return *digest->hex;
    bool is_settled = stamp_name_is_lasting(&status);
    *digest = inputs_digest_file(context, path);
    g_mutex_lock(&lock);
    if (is_settled)
        g_hash_table_insert(known, g_strdup(name.hex), g_strdup(digest->hex));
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
