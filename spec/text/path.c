#include "spec/text/path.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *path_within(const char *folder, const char *path) {
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

char *path_resolve(const char *path, const char *folder) {
    g_autofree char *whole = g_canonicalize_filename(path, folder);
    for (size_t size = strlen(whole); size > 0; size = (size_t)((char *)memrchr(whole, '/', size) - whole)) {
        g_autofree char *start = g_strndup(whole, size), *real = realpath(start, NULL);
        if (real)
            return g_build_filename(real, whole + size, NULL);
    }
    return g_steal_pointer(&whole);
}

char *path_resolve_home(const char *path, const char *folder) {
    bool in_home = *path == '~' && (!path[1] || path[1] == '/');
    g_autofree char *expanded = in_home ? g_strconcat(g_get_home_dir(), path + 1, NULL) : NULL;
    return path_resolve(expanded ?: path, folder);
}

char *path_resolve_folder(const char *path, const char *folder) {
    g_autofree char *whole = g_canonicalize_filename(path, folder), *above = g_path_get_dirname(whole);
    g_autofree char *real = path_resolve(above, NULL);
    return g_build_filename(real, strrchr(whole, '/'), NULL);
}

char *path_nearest(const char *folder, const char *const *names) {
    g_autofree char *top = g_strdup(folder);
    for (char *slash; (slash = strrchr(top, '/')); *slash = '\0') {
        for (const char *const *name = names; *name; name++) {
            g_autofree char *path = g_build_filename(top, *name, NULL);
            if (access(path, F_OK) == 0)
                return g_steal_pointer(&top);
        }
    }
    return g_strdup(folder);
}

char *project_root(const char *folder) {
    return path_nearest(folder, (const char *[]){".git", NULL});
}

bool path_stays_inside(const char *path) {
    g_autofree char *slashed = g_strconcat("/", path, "/", NULL);
    return !strstr(slashed, "//") && !strstr(slashed, "/../") && !strstr(slashed, "/./");
}

bool path_is_under_any(const char *path, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(folders[i], path) || path_within(folders[i], path))
            return true;
    return false;
}
