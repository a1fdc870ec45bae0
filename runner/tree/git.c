#include "runner/tree/git.h"

#include "runner/store/files.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INDEX_DESCRIPTOR = 3, MAX_COMPLAINT_SIZE = 400 };

static bool redirects_git(G_GNUC_UNUSED void *data, const char *name, G_GNUC_UNUSED const char *value) {
    return g_str_has_prefix(name, "GIT_") && !g_str_has_prefix(name, "GIT_CONFIG") &&
           !g_str_equal(name, "GIT_EXEC_PATH");
}

static struct invocation *describe_call(const struct git *git, const char *const *words) {
    struct invocation *invocation = invocation_new(git->dir, environ);
    invocation_filter(invocation, redirects_git, NULL);
    invocation_set(invocation, "GIT_DIR", git->git_dir);
    /* Else git returns zlib's memory to the kernel after every file, which is a third of a large patch's
     * cost. */
    invocation_set(invocation, "MALLOC_TOP_PAD_", "4194304");
    if (git->index)
        invocation_set(invocation, "GIT_INDEX_FILE", "/proc/self/fd/3");
    if (git->own_index)
        invocation_set(invocation, "GIT_INDEX_FILE", git->own_index);
    if (git->objects)
        invocation_set(invocation, "GIT_OBJECT_DIRECTORY", git->objects);
    if (git->bare) {
        invocation_set(invocation, "GIT_CONFIG_GLOBAL", "/dev/null");
        invocation_set(invocation, "GIT_CONFIG_NOSYSTEM", "1");
    } else {
        invocation_set(invocation, "GIT_WORK_TREE", ".");
    }
    for (const char *const *word = GIT_WORDS("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c",
                                             "core.hooksPath=/dev/null");
         *word; word++)
        invocation_add(invocation, *word);
    for (; *words; words++)
        invocation_add(invocation, *words);
    if (git->enter)
        git->enter(git->workspace, invocation);
    return invocation;
}

static int open_input(GBytes *input) {
    g_auto(Descriptor) file = input ? files_open_unnamed() : open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct subject text = files_subject(input);
    return file >= 0 && files_write_all(file, text.bytes, text.size, "", NULL) &&
                   lseek(file, 0, SEEK_SET) == 0
               ? g_steal_fd(&file)
               : -1;
}

GBytes *git_call(const struct git *git, struct git_call call, GError **error) {
    g_autoptr(Invocation) invocation = describe_call(git, call.words);
    for (const char *const *pair = call.variables; pair && *pair; pair += 2)
        invocation_set(invocation, pair[0], pair[1]);
    g_auto(Descriptor) input = open_input(call.input);
    g_auto(Descriptor) output = input < 0 ? -1 : files_open_unnamed();
    g_auto(Descriptor) errors = output < 0 ? -1 : files_open_unnamed();
    if (errors < 0) {
        fail_errno(error, "cannot make a temporary file for git");
        return NULL;
    }
    pid_t pid =
        spawn(invocation, (int[]){input, output, errors, git->index}, INDEX_DESCRIPTOR + !!git->index, error);
    int status = -1;
    if (pid < 0)
        return NULL;
    waitpid(pid, &status, 0);
    GBytes *printed =
        WIFEXITED(status) && WEXITSTATUS(status) <= call.worst_status ? files_map_fd(output) : NULL;
    if (!printed) {
        char said[MAX_COMPLAINT_SIZE] = "";
        (void)!pread(errors, said, sizeof said - 1, 0);
        g_autofree char *text = g_utf8_make_valid(g_strdelimit(g_strchomp(said), "\n", ' '), -1);
        fail(error, "git failed in %s: %s", git->dir, *text ? text : "it gave no reason");
    }
    return printed;
}

bool git_do(const struct git *git, struct git_call call, GError **error) {
    g_autoptr(GBytes) printed = git_call(git, call, error);
    return printed;
}

char *git_line(const struct git *git, struct git_call call, GError **error) {
    g_autoptr(GBytes) printed = git_call(git, call, error);
    return printed ? g_strchomp(g_strndup(files_subject(printed).bytes, files_subject(printed).size)) : NULL;
}

const char *git_next_record(GBytes *output, size_t *at) {
    struct subject text = files_subject(output);
    const char *record = text.bytes + *at,
               *end = *at < text.size ? memchr(record, '\0', text.size - *at) : NULL;
    if (end)
        *at += (size_t)(end - record) + 1;
    return end ? record : NULL;
}

const char *git_skip_fields(const char *record, int count) {
    while (count-- > 0) {
        record += strcspn(record, " \t");
        record += *record != '\0';
    }
    return record;
}

GBytes *git_join_paths(const GPtrArray *paths, const char *prefix) {
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++)
        g_string_append_c(g_string_append(g_string_append(list, prefix), paths->pdata[i]), '\0');
    return g_string_free_to_bytes(list);
}

bool git_make_empty(const char *git_dir, GError **error) {
    g_autofree char *head = g_build_filename(git_dir, "HEAD", NULL),
                    *objects = g_build_filename(git_dir, "objects", NULL),
                    *refs = g_build_filename(git_dir, "refs", NULL);
    static const char branch[] = "ref: refs/heads/main\n";
    g_mkdir_with_parents(objects, 0700);
    g_mkdir_with_parents(refs, 0700);
    return files_write(head, branch, strlen(branch), error);
}

char *git_store(const struct git *git, const char *path, GBytes *content) {
    g_autofree char *option = g_strconcat("--path=", path, NULL);
    const char *const *words = GIT_WORDS("-c", "core.compression=0", "-c", "core.safecrlf=false",
                                         "hash-object", "-w", option, "--stdin");
    g_mkdir_with_parents(git->objects, 0700);
    return git_line(git, (struct git_call){.words = words, .input = content}, NULL);
}

/* umask() can only be read by setting it, which other threads would feel. */
static unsigned read_umask(void) {
    g_autofree char *status = NULL;
    const char *line =
        g_file_get_contents("/proc/self/status", &status, NULL, NULL) ? strstr(status, "Umask:") : NULL;
    return line ? (unsigned)g_ascii_strtoull(line + strlen("Umask:"), NULL, 8) : 0;
}

unsigned git_checkout_mode(unsigned mode) {
    return S_ISLNK(mode) ? S_IFLNK | 0777 : S_IFREG | ((mode & S_IXUSR ? 0777 : 0666) & ~read_umask());
}
