#include "runner/tree/reports.h"

#include "runner/store/files.h"
#include "runner/tree/index.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIST "reports"

/* Its time of birth tells a report from a later file of the same name. */
static char *describe(const char *path) {
    g_autofree char *escaped = g_strescape(path, NULL);
    g_auto(Descriptor) root = files_open_folder(AT_FDCWD, "/");
    return g_file_test(path, G_FILE_TEST_IS_REGULAR)
               ? g_strdup_printf("%ld %s", path_made_at(root, path + 1), escaped)
               : NULL;
}

void reports_note(const char *store, const char *path) {
    g_autofree char *real = realpath(path, NULL), *entry = real ? describe(real) : NULL,
                    *list = g_build_filename(store, LIST, NULL);
    g_auto(Descriptor) file = entry ? open(list, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (file >= 0)
        dprintf(file, "%s\n", entry);
}

GPtrArray *reports_list(const char *store) {
    g_autofree char *list = g_build_filename(store, LIST, NULL), *text = NULL;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(list, &text, NULL, NULL) ? text : "", "\n", -1);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (char **line = lines; *line; line++) {
        g_autofree char *path = g_strcompress(strchr(*line, '/') ?: ""), *now = describe(path);
        if (g_strcmp0(now, *line) == 0)
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}
