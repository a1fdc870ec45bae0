#include "runner/sandbox/landlock.h"

#include "runner/store/files.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What came after the headers that we build with, and the versions that brought each. */
enum { ACCESS_REFER = 1 << 13, ACCESS_TRUNCATE = 1 << 14, SCOPE_SIGNAL = 1 << 1 };
enum { VERSION_REFER = 2, VERSION_TRUNCATE = 3, VERSION_SCOPE = 6 };

enum {
    READING = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE,
    WRITING = (2 * ACCESS_TRUNCATE - 1) & ~(READING | LANDLOCK_ACCESS_FS_READ_DIR),
    OF_FILES = READING | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE,
};

struct builder {
    int ruleset;
    guint64 handled;
    const GPtrArray *denied;
};

static long landlock_version(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

char *landlock_probe(void) {
    long version = landlock_version();
    if (version < 0)
        return g_strdup_printf("the kernel or a seccomp filter refuses it: %s", g_strerror(errno));
    return version < VERSION_REFER ? g_strdup("before Linux 5.19 it forbids moving a file between folders")
                                   : NULL;
}

static void allow(const struct builder *builder, const char *path, guint64 access) {
    g_auto(Descriptor) fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    struct landlock_path_beneath_attr rule = {
        access & builder->handled & (S_ISDIR(status.st_mode) ? access : OF_FILES), fd};
    syscall(SYS_landlock_add_rule, builder->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* Landlock can only allow. To leave one folder out, each other entry of the folders above it is allowed. */
static void allow_around(const struct builder *builder, const char *tree, guint64 access) {
    bool holds_denied = false;
    for (guint i = 0; i < builder->denied->len; i++) {
        const char *denied = builder->denied->pdata[i];
        if (g_str_equal(denied, tree) || path_within(denied, tree))
            return;
        holds_denied |= path_within(tree, denied) != NULL;
    }
    if (!holds_denied) {
        allow(builder, tree, access);
        return;
    }
    g_autoptr(DIR) folder = files_list(AT_FDCWD, tree);
    for (const struct dirent *entry; folder && (entry = files_next(folder));) {
        g_autofree char *child = g_build_filename(tree, entry->d_name, NULL);
        if (entry->d_type != DT_LNK &&
            (entry->d_type != DT_UNKNOWN || !g_file_test(child, G_FILE_TEST_IS_SYMLINK)))
            allow_around(builder, child, access);
    }
}

int landlock_ruleset(const struct landlock_rules *rules, GError **error) {
    long version = landlock_version();
    struct {
        guint64 files, network, scoped;
    } handled = {(WRITING | (rules->denied->len ? READING : 0)) &
                     ~(version < VERSION_TRUNCATE ? ACCESS_TRUNCATE : 0),
                 0, version < VERSION_SCOPE ? 0 : SCOPE_SIGNAL};
    struct builder builder = {(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                              handled.files, rules->denied};
    if (builder.ruleset < 0) {
        fail_errno(error, "cannot set up Landlock");
        return -1;
    }
    if (rules->denied->len)
        allow_around(&builder, "/", READING);
    for (guint i = 0; i < rules->writable->len; i++) {
        g_autofree char *real = path_resolve(rules->writable->pdata[i], "/");
        allow_around(&builder, real, WRITING);
    }
    for (guint i = 0; i < rules->owned->len; i++)
        allow(&builder, rules->owned->pdata[i], READING | WRITING);
    for (guint i = 0; i < rules->readable->len; i++)
        allow(&builder, rules->readable->pdata[i], READING);
    return builder.ruleset;
}
