#include "runner/tree/project.h"

#include "runner/sandbox/backend.h"
#include "runner/sandbox/landlock.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "spec/event/change.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PROJECT_NOTE "project"

/* A copy of fewer than about 2,000 files is made again faster than it is worth keeping. */
enum { SMALLEST_KEPT_MANIFEST = 128 << 10 };

static char *follow_pointer(const char *path, const char *prefix) {
    g_autofree char *text = NULL, *folder = g_path_get_dirname(path);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &text, NULL, NULL) ||
        !g_str_has_prefix(text, prefix))
        return NULL;
    return path_resolve(g_strchomp(text) + strlen(prefix), folder);
}

char *git_file_target(const char *path) {
    return follow_pointer(path, "gitdir: ");
}

static void find_git(struct project *project) {
    g_autofree char *entry = g_build_filename(project->root, ".git", NULL);
    g_autofree char *dir = git_file_target(entry) ?: path_resolve(entry, "/");
    g_autofree char *head = g_build_filename(dir, "HEAD", NULL),
                    *index = g_build_filename(dir, "index", NULL),
                    *pointer = g_build_filename(dir, "commondir", NULL);
    project->parts[project->n_parts++] = project->root;
    /* With an index and no HEAD it is a damaged repository, which must not pass for a plain folder. */
    if (!g_file_test(head, G_FILE_TEST_EXISTS) && !g_file_test(index, G_FILE_TEST_EXISTS))
        return;
    project->git_common = follow_pointer(pointer, "") ?: g_strdup(dir);
    project->git_dir = g_steal_pointer(&dir);
    if (!path_within(project->root, project->git_common))
        project->parts[project->n_parts++] = project->git_common;
}

static bool is_usable(const char *root, const char *folder) {
    g_autofree char *real = path_resolve(folder, "/");
    return !g_str_equal(real, root) && !path_within(root, real) && access(real, W_OK | X_OK) == 0;
}

/* A lock on a folder holds only on the machine that took it, so on a file system that others may share, such
 * as a cluster's homes, each machine keeps to a folder of its own. */
static char *own_part_of(const char *base) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const unsigned long local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                          ZFS_MAGIC};
    struct statfs system = {0};
    statfs(base, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((unsigned long)system.f_type == local[i])
            return g_strdup(base);
    char *own = g_build_filename(base, g_get_host_name(), NULL);
    mkdir(own, 0700);
    return own;
}

static char *find_scratch_base(const char *root, bool create) {
    g_autofree char *name = g_strdup_printf("fleetrun-%u", geteuid());
    const char *parents[] = {g_get_user_state_dir(), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *parent = path_resolve(parents[i], "/"),
                        *base = g_build_filename(parent, i ? name : "fleetrun", NULL);
        struct stat status;
        if (!path_within(root, base) && (!create || g_mkdir_with_parents(base, 0700) == 0) &&
            lstat(base, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            is_usable(root, base))
            return own_part_of(base);
    }
    return NULL;
}

static char *scratch_of(const char *base, const char *root) {
    return g_strdup_printf("%s/%.16s", base, digest_of(root, strlen(root)).hex);
}

static GHashTable *find_once_ignored(const GPtrArray *changes) {
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < changes->len; i++) {
        struct edits edits = ((const struct change *)changes->pdata[i])->edits;
        for (size_t j = 0; j < edits.count; j++)
            if (edits.items[j].traits & EDIT_IGNORED)
                g_hash_table_add(paths, (void *)edits.items[j].path);
    }
    return paths;
}

struct project *project_new(const struct project_request *request, GError **error) {
    g_autoptr(Project) project = g_new0(struct project, 1);
    project->root = g_strdup(request->root);
    project->store = path_resolve(request->store, "/");
    project->blobs = g_strdup(request->blobs);
    project->mask = request->mask;
    project->index = file_index_new();
    project->writable = request->writable;
    project->tree = files_open_folder(AT_FDCWD, project->root);
    if (project->tree < 0) {
        fail_errno(error, "cannot open the project, %s", project->root);
        return NULL;
    }
    find_git(project);
    const char *temporaries[] = {g_get_tmp_dir(), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(temporaries) && !project->temporary; i++)
        project->temporary = is_usable(project->root, temporaries[i]) ? temporaries[i] : NULL;
    project->scratch_base = find_scratch_base(project->root, true);
    if (!project->scratch_base || !project->temporary) {
        fail(error,
             "there is no writable folder outside %s to keep workspaces in" HINT
             "set XDG_STATE_HOME and TMPDIR",
             project->root);
        return NULL;
    }
    project->scratch = scratch_of(project->scratch_base, project->root);
    /* Landlock can only allow what exists. A name with an extension is taken for a file. */
    for (int i = 0; i < project->writable.count; i++)
        if (!strchr(strrchr(project->writable.items[i], '/') + 1 +
                        g_str_has_prefix(strrchr(project->writable.items[i], '/'), "/."),
                    '.'))
            g_mkdir_with_parents(project->writable.items[i], 0777);
    g_autofree char *git = g_find_program_in_path("git");
    project->no_git = git ? NULL : g_strdup("git is not on PATH");
    project->once_ignored =
        project->no_git && request->replayed ? find_once_ignored(request->replayed) : NULL;
    project->no_landlock = landlock_probe();
    project->no_overlay = overlay_probe(project);
    return g_steal_pointer(&project);
}

/* Fails with EWOULDBLOCK if the folder is in use, and with ENOENT if it has been removed. */
static int try_slot(const char *path) {
    g_auto(Descriptor) slot = files_open_folder(AT_FDCWD, path);
    struct stat held, named;
    if (slot < 0 || flock(slot, LOCK_EX | LOCK_NB) != 0 || fstat(slot, &held) != 0 || stat(path, &named) != 0)
        return -1;
    errno = ENOENT;
    return held.st_ino == named.st_ino ? g_steal_fd(&slot) : -1;
}

int project_claim_slot(const struct project *project, const char *kind, char **path, GError **error) {
    enum { MAX_SLOTS = 100 * 1000 };
    for (int number = 1; number < MAX_SLOTS; number++) {
        g_autofree char *candidate = g_strdup_printf("%s/%s-%d", project->scratch, kind, number);
        if (g_mkdir_with_parents(candidate, 0700) != 0 && errno != ENOENT)
            break;
        int slot = try_slot(candidate);
        if (slot < 0 && (errno == EWOULDBLOCK || errno == ENOENT))
            continue;
        if (slot < 0)
            break;
        g_autofree char *note = g_build_filename(project->scratch, PROJECT_NOTE, NULL);
        (void)!symlink(project->root, note);
        slot_remove_temporary(slot);
        *path = g_steal_pointer(&candidate);
        return slot;
    }
    fail_errno(error, "cannot make a workspace in %s", project->scratch);
    return -1;
}

static void sweep_slots(const char *scratch, bool keep_large_copies) {
    g_autoptr(DIR) slots = files_list(AT_FDCWD, scratch);
    bool empty = true;
    for (const struct dirent *entry; slots && (entry = files_next(slots));) {
        if (g_str_equal(entry->d_name, PROJECT_NOTE))
            continue;
        g_autofree char *path = g_build_filename(scratch, entry->d_name, NULL);
        g_auto(Descriptor) slot = try_slot(path);
        struct stat manifest;
        if (slot >= 0)
            slot_remove_temporary(slot);
        bool kept = slot < 0 || faccessat(slot, BLOBS_OWNER, F_OK, 0) == 0 ||
                    (keep_large_copies && fstatat(slot, COPY_MANIFEST, &manifest, 0) == 0 &&
                     manifest.st_size >= SMALLEST_KEPT_MANIFEST);
        empty &= !kept && files_remove(path, NULL);
    }
    if (slots && empty && unlinkat(dirfd(slots), PROJECT_NOTE, 0) == 0)
        rmdir(scratch);
}

static void sweep_departed(const char *base) {
    g_autoptr(DIR) projects = files_list(AT_FDCWD, base);
    for (const struct dirent *entry; projects && (entry = files_next(projects));) {
        g_autofree char *scratch = g_build_filename(base, entry->d_name, NULL),
                        *note = g_build_filename(scratch, PROJECT_NOTE, NULL);
        if (g_file_test(note, G_FILE_TEST_IS_SYMLINK) && !g_file_test(note, G_FILE_TEST_EXISTS))
            sweep_slots(scratch, false);
    }
}

void project_collect(const char *root) {
    g_autofree char *real = path_resolve(root, "/"), *base = find_scratch_base(real, false);
    g_autofree char *scratch = base ? scratch_of(base, real) : NULL;
    if (!base)
        return;
    sweep_slots(scratch, false);
    sweep_departed(base);
}

void project_free(struct project *project) {
    if (project->scratch) {
        sweep_slots(project->scratch, true);
        sweep_departed(project->scratch_base);
    }
    descriptor_close(&project->tree);
    g_clear_pointer(&project->once_ignored, g_hash_table_unref);
    g_clear_pointer(&project->index, file_index_free);
    char *owned[] = {project->root,        project->store,        project->blobs,   project->git_dir,
                     project->git_common,  project->scratch_base, project->scratch, project->no_overlay,
                     project->no_landlock, project->no_git};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_free(project);
}

enum backend_kind project_choose(const struct project *project, enum backend_kind wanted, GError **error) {
    if (project->no_git && !project->once_ignored)
        fail(error, "a private workspace needs git, for ignore rules and patches" HINT "install git");
    else if (wanted == BACKEND_COPY ||
             (wanted == BACKEND_AUTO && project->no_overlay && !project->no_landlock))
        return BACKEND_COPY;
    else if (!project->no_overlay)
        return BACKEND_OVERLAY;
    else if (wanted == BACKEND_OVERLAY)
        fail(error, "there can be no overlay here: %s" HINT "remove `workspace: overlay` to use a copy",
             project->no_overlay);
    else
        fail(
            error,
            "nothing here can keep this node away from your files: no overlay (%s), and no Landlock (%s)" HINT
            "set `workspace: copy` to accept a copy from which an absolute path reaches them",
            project->no_overlay, project->no_landlock);
    return BACKEND_AUTO;
}
