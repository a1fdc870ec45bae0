#include "runner/cache/stamps.h"

#include "runner/cache/inputs.h"

GPtrArray *stamps_compare(GTree *before, GTree *now) {
    GPtrArray *paths = g_ptr_array_new();
    for (GTreeNode *each = g_tree_node_first(before); each; each = g_tree_node_next(each))
        if (!inputs_same_stamp(before, now, g_tree_node_key(each)))
            g_ptr_array_add(paths, g_tree_node_key(each));
    for (GTreeNode *each = g_tree_node_first(now); each; each = g_tree_node_next(each))
        if (!g_tree_lookup(before, g_tree_node_key(each)))
            g_ptr_array_add(paths, g_tree_node_key(each));
    return paths;
}
