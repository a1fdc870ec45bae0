#include "runner/engine/drift.h"

#include "runner/store/files.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"

GPtrArray *drift_find(const struct plan *plan, const struct run_state *state) {
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plan->sources->len; i++)
        g_hash_table_add(settled, (void *)(path_within(plan->project,
                                                       ((const struct source *)plan->sources->pdata[i])->path)
                                               ?: ""));
    for (guint i = 0; i < state->changes->len; i++) {
        const struct change *change = state->changes->pdata[i];
        for (size_t j = 0; change->fate == CHANGE_LANDED && j < change->edits.count; j++)
            g_hash_table_add(settled, (void *)change->edits.items[j].path);
    }
    g_auto(Descriptor) tree = files_open_folder(AT_FDCWD, plan->project);
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *kept = &g_array_index(state->kept, struct edit, i);
        struct version now;
        if (g_hash_table_add(settled, (void *)kept->path) &&
            worktree_read(tree, kept->path, &now, NULL, NULL) &&
            (!now.mode || !g_str_equal(now.digest.hex, kept->after.digest.hex)))
            g_ptr_array_add(paths, (void *)kept->path);
    }
    return paths;
}
