#include "runner/sandbox/editable.h"

#include "runner/store/files.h"
#include "spec/text/embed.h"

#include <string.h>

EMBED(sitecustomize_text, "runner/sandbox/sitecustomize.py");

static char *hook_folder(const struct workspace *workspace) {
    return g_build_filename(workspace->slot_path, "python", NULL);
}

bool editable_prepare(struct workspace *workspace, GError **error) {
    char *folder = hook_folder(workspace);
    g_ptr_array_add(workspace->readable, folder);
    g_autofree char *hook = g_build_filename(folder, "sitecustomize.py", NULL),
                    *list = g_build_filename(folder, "paths", NULL);
    g_autoptr(GString) paths = g_string_new(workspace->prefix);
    g_string_append(g_string_append_c(paths, '\0'), workspace->project->root);
    return files_write(hook, sitecustomize_text, strlen(sitecustomize_text), error) &&
           files_write(list, paths->str, paths->len, error);
}

void editable_enter(const struct workspace *workspace, struct invocation *invocation) {
    if (!workspace->mentions)
        return;
    const char *own = invocation_get(invocation, "PYTHONPATH");
    g_autofree char *folder = hook_folder(workspace),
                    *value = g_strjoin(":", folder, own && *own ? own : NULL, NULL);
    invocation_set(invocation, "PYTHONPATH", value);
}
