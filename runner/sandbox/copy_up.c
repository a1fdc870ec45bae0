#include "runner/sandbox/copy_up.h"

#include "runner/store/files.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define FILLER "filler"

static char *new_draft_name(void) {
    g_autofree char *random = g_uuid_string_random();
    return g_strconcat(".", random, FILES_DRAFT_SUFFIX, NULL);
}

/* The kernel says EXDEV before it says ENOTEMPTY, so a rename that cannot succeed tells, and moves nothing.
 */
static bool is_in_lower_layer(int parent, const char *name, const char *draft) {
    g_autofree char *filler = g_build_filename(draft, FILLER, NULL);
    bool is_lower =
        mkdirat(parent, filler, 0700) == 0 && renameat(parent, name, parent, draft) != 0 && errno == EXDEV;
    unlinkat(parent, filler, AT_REMOVEDIR);
    return is_lower;
}

/* They are listed first, since a listing may skip entries while others go. */
static GPtrArray *names_in(int folder) {
    g_autoptr(DIR) listing = files_list(folder, ".");
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; listing && (entry = files_next(listing));)
        g_ptr_array_add(names, g_strdup(entry->d_name));
    return listing && !errno ? g_steal_pointer(&names) : NULL;
}

/* The kernel copies up a file that is renamed. */
static bool move_entry(int from, int to, const char *name) {
    return renameat2(from, name, to, name, RENAME_NOREPLACE) == 0 ||
           (errno == EXDEV && copy_up_folder(from, name) &&
            renameat2(from, name, to, name, RENAME_NOREPLACE) == 0);
}

static void copy_attributes(int from, int to) {
    g_autofree char *names = g_malloc(XATTR_LIST_MAX), *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t end = flistxattr(from, names, XATTR_LIST_MAX);
    for (ssize_t at = 0; at < end; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t size = fgetxattr(from, names + at, value, XATTR_SIZE_MAX);
        if (size >= 0)
            fsetxattr(to, names + at, value, (size_t)size, 0);
    }
}

static bool replace_folder(int parent, const char *name, const char *draft) {
    /* A mount stays where it is. */
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_XDEV};
    g_auto(Descriptor) old = (int)syscall(SYS_openat2, parent, name, &how, sizeof how);
    g_auto(Descriptor) new = files_open_folder(parent, draft);
    struct stat status;
    g_autoptr(GPtrArray) names = old >= 0 && new >= 0 && fstat(old, &status) == 0 ? names_in(old) : NULL;
    if (!names)
        return false;
    copy_attributes(old, new);
    guint moved = 0;
    while (moved < names->len && move_entry(old, new, names->pdata[moved]))
        moved++;
    bool done = moved == names->len && fchmod(new, status.st_mode & ALLPERMS) == 0 &&
                renameat(parent, draft, parent, name) == 0;
    while (!done && moved > 0)
        move_entry(new, old, names->pdata[--moved]);
    futimens(done ? new : old, (struct timespec[]){status.st_atim, status.st_mtim});
    return done;
}

bool copy_up_folder(int parent, const char *name) {
    g_autofree char *draft = new_draft_name();
    if (mkdirat(parent, draft, 0700) != 0)
        return false;
    bool done = !is_in_lower_layer(parent, name, draft) || replace_folder(parent, name, draft);
    unlinkat(parent, draft, AT_REMOVEDIR);
    return done;
}
