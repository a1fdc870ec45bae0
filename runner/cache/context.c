#include "runner/cache/context.h"

#include "runner/store/files.h"
#include "spec/text/path.h"

enum { FEW_FILES = 8, SMALL_FILE = 32 << 10 };

struct cache_context cache_context_open(const struct plan *plan, const struct mask *mask, bool read_only) {
    g_autofree char *root = project_root(plan->folder);
    g_autofree char *dir =
        plan->cache.dir ? g_strdup(plan->cache.dir) : g_build_filename(root, STORE_FOLDER, "cache", NULL);
    g_autofree char *own = g_build_filename(dir, CACHE_FOLDER, NULL);
    return (struct cache_context){cache_open(dir, plan->cache.max_size, read_only),
                                  files_open_folder(AT_FDCWD, plan->project),
                                  g_strdup(path_within(plan->project, own)),
                                  mask,
                                  plan->project,
                                  files_now(),
                                  NULL};
}

char *cache_context_close(struct cache_context *context) {
    if (!context->cache)
        return NULL;
    descriptor_close(&context->tree);
    g_free(context->skipped);
    return cache_close(g_steal_pointer(&context->cache));
}

bool cache_context_is_brief(const struct cache_context *context, struct globs globs, bool may_be_absent) {
    bool is_brief = context->cache && globs.count <= FEW_FILES;
    for (int i = 0; is_brief && i < globs.count; i++) {
        struct stat status;
        if (globs_item(globs, i).excludes)
            continue;
        g_autofree char *path = glob_fixed_part(globs_item(globs, i).pattern, &is_brief);
        is_brief = is_brief && *path &&
                   (fstatat(context->tree, path, &status, 0) == 0
                        ? S_ISREG(status.st_mode) && status.st_size <= SMALL_FILE
                        : may_be_absent);
    }
    return is_brief;
}
