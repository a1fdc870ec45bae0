#include "runner/report/sources.h"

#include "runner/store/files.h"
#include "spec/text/glob.h"
#include "spec/text/path.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void note_file(void *found, const char *path, const struct stat *status) {
    if (S_ISREG(status->st_mode))
        g_hash_table_add(found, g_strdup(path));
}

static char *find_only(int root, const char *name) {
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) pattern = g_string_new("**/");
    glob_append_literal(pattern, name);
    glob_walk(&(struct glob_walk){.root = root, .visit = note_file, .data = found}, pattern->str);
    g_autofree void **paths = g_hash_table_get_keys_as_array(found, NULL);
    return g_hash_table_size(found) == 1 ? g_utf8_make_valid(*paths, -1) : NULL;
}

char *sources_locate(const char *project, const struct change *change, const char *named) {
    g_auto(Descriptor) root = open(project, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || !path_stays_inside(named))
        return NULL;
    if (faccessat(root, named, F_OK, 0) == 0 || (change && edits_find(change->edits, named)))
        return g_strdup(named);
    return strchr(named, '/') ? NULL : find_only(root, named);
}
