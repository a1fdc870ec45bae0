#include "runner/sandbox/sandbox.h"

#include "spec/text/failure.h"
#include "spec/text/path.h"

#include <string.h>

enum backend_kind sandbox_choose(const struct project *project, enum backend_kind wanted, GError **error) {
    const struct sandbox *sandbox = project->sandbox;
    if (project->no_git && !project->once_ignored)
        fail(error, "a private workspace needs git, for ignore rules and patches" HINT "install git");
    else if (wanted == BACKEND_COPY || (wanted == BACKEND_AUTO && sandbox->no_overlay &&
                                        !(sandbox->no_namespace && sandbox->no_landlock)))
        return BACKEND_COPY;
    else if (!sandbox->no_overlay)
        return BACKEND_OVERLAY;
    else if (wanted == BACKEND_OVERLAY)
        fail(error, "there can be no overlay here: %s" HINT "remove `workspace: overlay` to use a copy",
             sandbox->no_overlay);
    else
        fail(
            error,
            "nothing here can keep this node away from your files: no overlay (%s), and no Landlock (%s)" HINT
            "set `workspace: copy` to accept a copy from which an absolute path reaches them",
            sandbox->no_overlay, sandbox->no_landlock);
    return BACKEND_AUTO;
}

int sandbox_part_of(const struct sandbox *sandbox, const char *path, const char **rest) {
    for (int i = 0; i < sandbox->n_parts; i++) {
        *rest = strcmp(path, sandbox->parts[i]) == 0 ? "." : path_within(sandbox->parts[i], path);
        if (*rest)
            return i;
    }
    return -1;
}

char *sandbox_describe_lacks(const struct sandbox *sandbox) {
    if (sandbox->no_namespace)
        return g_strdup_printf("this machine gives no mount namespace (%s), so jobs share /tmp and tools' "
                               "caches, see other processes, "
                               "and reach sockets such as Docker's%s",
                               sandbox->no_namespace,
                               sandbox->no_landlock
                                   ? "; with no Landlock either, they can read and write all that you can"
                                   : "");
    if (!sandbox->no_private && !sandbox->no_own_processes)
        return NULL;
    return g_strdup_printf("on this machine, %s%s%s", sandbox->no_private ?: "",
                           sandbox->no_private && sandbox->no_own_processes ? ", and " : "",
                           sandbox->no_own_processes ?: "");
}
