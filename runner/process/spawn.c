#include "runner/process/spawn.h"

#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENT_SIZE = 128 << 10 }; /* the kernel's MAX_ARG_STRLEN, with the NUL */

struct invocation *invocation_new(const char *dir, char *const *inherited) {
    struct invocation *invocation = g_new(struct invocation, 1);
    *invocation = (struct invocation){g_ptr_array_new_null_terminated(8, g_free, true),
                                      g_ptr_array_new_full(8, g_free),
                                      inherited,
                                      NULL,
                                      g_strdup(dir),
                                      0,
                                      0,
                                      NULL};
    return invocation;
}

void invocation_free(struct invocation *invocation) {
    g_ptr_array_unref(invocation->argv);
    g_ptr_array_unref(invocation->env);
    g_free(invocation->filtered);
    g_free(invocation->dir);
    g_free(invocation);
}

void invocation_add(struct invocation *invocation, const char *word) {
    g_ptr_array_add(invocation->argv, g_strdup(word));
}

/* `name` ends at a NUL or an equals sign. */
static bool has_name(const char *entry, const char *name) {
    while (*name && *name != '=' && *name == *entry) {
        name++;
        entry++;
    }
    return *entry == '=' && (!*name || *name == '=');
}

static char **find_own(const struct invocation *invocation, const char *name) {
    for (guint i = 0; i < invocation->env->len; i++)
        if (has_name(invocation->env->pdata[i], name))
            return (char **)&invocation->env->pdata[i];
    return NULL;
}

void invocation_set(struct invocation *invocation, const char *name, const char *value) {
    char *entry = g_strconcat(name, "=", value, NULL), **earlier = find_own(invocation, name);
    if (earlier) {
        g_free(*earlier);
        *earlier = entry;
    } else {
        g_ptr_array_add(invocation->env, entry);
    }
}

void invocation_filter(struct invocation *invocation,
                       bool (*withhold)(void *data, const char *name, const char *value), void *data) {
    char **kept = g_new0(char *, g_strv_length((char **)invocation->inherited) + 1), **end = kept;
    for (char *const *entry = invocation->inherited; *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if ((*entry)[strlen(name)] && !withhold(data, name, *entry + strlen(name) + 1))
            *end++ = *entry;
    }
    g_free(invocation->filtered);
    invocation->inherited = invocation->filtered = kept;
}

const char *invocation_get(const struct invocation *invocation, const char *name) {
    char *const *entry = find_own(invocation, name);
    for (char *const *each = invocation->inherited; !entry && *each; each++)
        if (has_name(*each, name))
            entry = each;
    return entry ? *entry + strlen(name) + 1 : NULL;
}

static GPtrArray *whole_environment(const struct invocation *invocation) {
    GPtrArray *all = g_ptr_array_new_null_terminated(127, NULL, true);
    g_ptr_array_extend(all, invocation->env, NULL, NULL);
    for (char *const *entry = invocation->inherited; *entry; entry++)
        if (!find_own(invocation, *entry))
            g_ptr_array_add(all, *entry);
    return all;
}

/* execvp would search our own PATH, not the one that the plan sets. */
char *invocation_find(const struct invocation *invocation, const char *name) {
    if (strchr(name, '/'))
        return g_strdup(name);
    g_autoptr(GString) path = g_string_sized_new(128);
    for (const char *folder = invocation_get(invocation, "PATH") ?: "/usr/local/bin:/usr/bin:/bin";;
         folder++) {
        size_t size = strcspn(folder, ":");
        g_string_truncate(path, 0);
        if (*folder != '/')
            g_string_append_c(g_string_append(path, invocation->dir), '/');
        g_string_append(g_string_append_c(g_string_append_len(path, folder, (gssize)size), '/'), name);
        struct stat found;
        if (stat(path->str, &found) == 0 && S_ISREG(found.st_mode) && access(path->str, X_OK) == 0)
            return g_string_free(g_steal_pointer(&path), false);
        folder += size;
        if (!*folder)
            return NULL;
    }
}

static char *describe_excess(const struct invocation *invocation) {
    for (guint i = 0; i < invocation->argv->len; i++)
        if (strlen(invocation->argv->pdata[i]) >= MAX_ARGUMENT_SIZE)
            return g_strdup_printf("argument %u is %zu bytes long, past", i - invocation->wrapping,
                                   strlen(invocation->argv->pdata[i]));
    for (guint i = 0; i < invocation->env->len; i++) {
        const char *entry = invocation->env->pdata[i];
        if (strlen(entry) >= MAX_ARGUMENT_SIZE)
            return g_strdup_printf("the variable %.*s is %zu bytes long, past", (int)strcspn(entry, "="),
                                   entry, strlen(entry));
    }
    return g_strdup("its arguments and variables together are past");
}

static void explain_failure(const struct invocation *invocation, const char *path, int cause,
                            GError **error) {
    static const char *const builtins[] = {"cd", "exit", "export", "source", ".", "set",
                                           "if", "for",  "while",  "!",      NULL};
    const char *name = invocation->argv->pdata[invocation->wrapping];
    g_autofree char *absolute = path ? g_canonicalize_filename(path, invocation->dir) : NULL;
    g_autofree char *excess = cause == E2BIG ? describe_excess(invocation) : NULL;
    const char *hint = "check the path, which is relative to the node's folder";
    if (cause == EACCES)
        hint = invocation->ruleset ? "make it executable with chmod +x; from a copy, its interpreter must "
                                     "not be in the project itself"
                                   : "make it executable with chmod +x";
    else if (cause == ENOEXEC || (cause == ENOENT && path && g_file_test(absolute, G_FILE_TEST_EXISTS)))
        hint = "its first line must be #! and an installed interpreter, ending in LF, not CRLF";
    else if (cause != ENOENT)
        hint = "the system refused; try again with fewer jobs";
    if (!g_file_test(invocation->dir, G_FILE_TEST_IS_DIR))
        fail(error, "cannot start '%s': there is no folder %s" HINT "check `dir`", name, invocation->dir);
    else if (!path && strchr(name, ' '))
        fail(error,
             "cannot start '%s': not found on PATH" HINT
             "that is one word; in a list, put commas between words",
             name);
    else if (!path)
        fail(error, "cannot start '%s': not found on PATH" HINT "%s", name,
             text_index(builtins, name) >= 0 ? "that is part of the shell; add `shell: true`"
                                             : "install it, or give its path, as in ./program");
    else if (excess)
        fail(error, "cannot start '%s': %s the kernel's limit" HINT "pass long text in a file", name, excess);
    else
        fail(error, "cannot start '%s': %s" HINT "%s", name, g_strerror(cause), hint);
}

/* Handlers would be reset by execve, but ignoring a signal is inherited. */
static const int *ignored_signals(void) {
    static int signals[NSIG];
    static gsize found;
    if (g_once_init_enter(&found)) {
        struct sigaction action;
        for (int number = 1, count = 0; number < NSIG; number++)
            if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
                signals[count++] = number;
        g_once_init_leave(&found, 1);
    }
    return signals;
}

/* What children get back, since a program that uses select() breaks on a high descriptor. 0 if unchanged. */
static struct rlimit original_file_limit;

gint64 spawn_raise_file_limit(gint64 wanted) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= (rlim_t)wanted)
        return wanted;
    struct rlimit raised = {MIN((rlim_t)wanted, limit.rlim_max), limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) != 0)
        return (gint64)limit.rlim_cur;
    original_file_limit = limit;
    return (gint64)raised.rlim_cur;
}

/* Held for reading by each thread whose child still has copies of our descriptors. A GRWLock would
 * keep a writer waiting for as long as the threads' starts overlap. */
static pthread_rwlock_t starting = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void spawn_await_starts(void) {
    pthread_rwlock_wrlock(&starting);
    pthread_rwlock_unlock(&starting);
}

struct child {
    const char *path, *dir;
    char **argv, **env;
    const int *fds, *ignored;
    int n_fds, ruleset;
    pid_t *session;
    volatile int cause;
};

/* Runs in our own memory while this thread is suspended, so it makes system calls and nothing else. */
static _Noreturn void become(struct child *child) {
    pid_t session = setsid();
    if (child->session)
        *child->session = session;
    bool ready = session >= 0 && chdir(child->dir) == 0;
    if (ready && child->ruleset)
        ready = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                syscall(SYS_landlock_restrict_self, child->ruleset, 0) == 0;
    for (int i = 0; ready && i < child->n_fds; i++)
        ready = (child->fds[i] == i ? fcntl(i, F_SETFD, 0) : dup2(child->fds[i], i)) >= 0;
    if (ready) {
        closefrom(child->n_fds);
        if (original_file_limit.rlim_cur)
            setrlimit(RLIMIT_NOFILE, &original_file_limit);
        for (const int *number = child->ignored; *number; number++)
            (void)signal(*number, SIG_DFL);
        sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
        execve(child->path, child->argv, child->env);
    }
    child->cause = errno;
    _exit(127);
}

/* This is what posix_spawn does, less mapping a stack and resetting each of 64 signals, which together
 * add a fifth to the cost of a short command. fleetrun has no signal handlers that the child could run. */
static pid_t start_child(struct child *child) {
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0)
        become(child);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
    if (pid < 0)
        child->cause = errno;
    else if (child->cause)
        waitpid(pid, NULL, 0);
    return child->cause ? -1 : pid;
}

pid_t spawn(const struct invocation *invocation, const int *fds, int n_fds, GError **error) {
    g_autofree char *path = invocation_find(invocation, invocation->argv->pdata[0]);
    g_autoptr(GPtrArray) env = whole_environment(invocation);
    struct child child = {path,
                          invocation->dir,
                          (char **)invocation->argv->pdata,
                          (char **)env->pdata,
                          fds,
                          ignored_signals(),
                          n_fds,
                          invocation->ruleset,
                          invocation->session,
                          0};
    pthread_rwlock_rdlock(&starting);
    pid_t pid = path ? start_child(&child) : -1;
    pthread_rwlock_unlock(&starting);
    if (pid < 0)
        explain_failure(invocation, path, child.cause, error);
    return pid;
}
