#include "runner/process/supervisor.h"

#include "runner/process/process_tree.h"
#include "runner/process/spawn.h"
#include "runner/process/watchdog.h"
#include "spec/text/failure.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TAG_PREFIX "FLEETRUN_PROCESS_"

enum { MAX_ABANDONED_PIPES = 32, SPARE_FILES = 8192 };

struct supervisor {
    int null;
    char tag[48];          /* the name of the variable that every descendant inherits */
    GHashTable *running;   /* pids that a process will wait for */
    GHashTable *abandoned; /* pipes that leftovers still write to, and the source that drains each */
    guint reaper;
    struct watchdog *watchdog;
};

/* Other threads wait for their own children. */
static void reap_orphans(const struct supervisor *supervisor) {
    for (;;) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 || !child.si_pid ||
            g_hash_table_contains(supervisor->running, GINT_TO_POINTER(child.si_pid)))
            return;
        waitpid(child.si_pid, NULL, 0);
    }
}

static gboolean on_reap_timer(void *supervisor) {
    reap_orphans(supervisor);
    return G_SOURCE_CONTINUE;
}

static void close_abandoned(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

static void remove_source(void *id) {
    g_source_remove(GPOINTER_TO_UINT(id));
}

/* A short time slice lets the loop run the moment that a command ends, without waiting out the slice of
 * another. Children don't inherit it, and kernels before 6.12 ignore it. */
static void ask_for_short_slices(void) {
    enum { RESET_ON_FORK = 1, SLICE_NANOSECONDS = 100 * 1000 };
    struct {
        guint32 size, policy;
        guint64 flags;
        gint32 nice;
        guint32 priority;
        guint64 runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER || attributes.nice < 0)
        return;
    attributes.flags |= RESET_ON_FORK;
    attributes.runtime = SLICE_NANOSECONDS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

struct supervisor *supervisor_new(char *const *cleanup_argv, GError **error) {
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
        fail_errno(error, "cannot prepare to run commands");
        return NULL;
    }
    ask_for_short_slices();
    struct supervisor *supervisor = g_new0(struct supervisor, 1);
    supervisor->null = null;
    g_snprintf(supervisor->tag, sizeof supervisor->tag, TAG_PREFIX "%08X%08X", g_random_int(),
               g_random_int());
    supervisor->watchdog = watchdog_start(supervisor->tag, cleanup_argv, error);
    if (!supervisor->watchdog) {
        close(null);
        g_free(supervisor);
        return NULL;
    }
    supervisor->running = g_hash_table_new(NULL, NULL);
    supervisor->abandoned = g_hash_table_new_full(NULL, NULL, close_abandoned, remove_source);
    supervisor->reaper = g_timeout_add(250, on_reap_timer, supervisor);
    return supervisor;
}

const char *supervisor_tag(const struct supervisor *supervisor) {
    return supervisor->tag;
}

void supervisor_sweep(const char *tag) {
    /* It comes from a file, and a shorter one would match other runs. */
    if (tag && g_str_has_prefix(tag, TAG_PREFIX) && strlen(tag) == strlen(TAG_PREFIX) + 16)
        process_tree_end(&(struct process_tree){.tag = tag}, 0);
}

int supervisor_make_room(int wanted) {
    enum { OUR_FILES = 48 + MAX_ABANDONED_PIPES, FILES_EACH = 14 /* pipes, pidfd, logs, and a workspace */ };
    /* A project with submodules, or a deep one, takes more, so we ask for what can be spared. */
    gint64 limit = spawn_raise_file_limit(OUR_FILES + (gint64)wanted * FILES_EACH + SPARE_FILES);
    return (int)CLAMP((limit - OUR_FILES) / FILES_EACH, 1, wanted);
}

bool supervisor_may_have_orphans(const struct supervisor *supervisor) {
    /* The first thread is the one that adopts them. */
    g_autofree char *path = g_strdup_printf("/proc/self/task/%d/children", getpid()), *children = NULL;
    if (!g_file_get_contents(path, &children, NULL, NULL))
        return true;
    char *rest = children;
    for (pid_t child; (child = (pid_t)g_ascii_strtoll(rest, &rest, 10));)
        if (child != watchdog_pid(supervisor->watchdog) &&
            !g_hash_table_contains(supervisor->running, GINT_TO_POINTER(child)))
            return true;
    return false;
}

void supervisor_free(struct supervisor *supervisor, gint64 grace) {
    if (supervisor_may_have_orphans(supervisor))
        process_tree_end(
            &(struct process_tree){.all_ours = true, .spared = watchdog_pid(supervisor->watchdog)}, grace);
    watchdog_dismiss(supervisor->watchdog);
    reap_orphans(supervisor);
    g_source_remove(supervisor->reaper);
    g_hash_table_unref(supervisor->abandoned);
    g_hash_table_unref(supervisor->running);
    close(supervisor->null);
    g_free(supervisor);
}

static gboolean discard_output(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct supervisor *supervisor = data;
    char bytes[64 << 10];
    if (read(fd, bytes, sizeof bytes) <= 0)
        g_hash_table_remove(supervisor->abandoned, GINT_TO_POINTER(fd));
    return G_SOURCE_CONTINUE;
}

void supervisor_drain(struct supervisor *supervisor, int fd) {
    if (g_hash_table_size(supervisor->abandoned) == MAX_ABANDONED_PIPES)
        close(fd);
    else
        g_hash_table_insert(supervisor->abandoned, GINT_TO_POINTER(fd),
                            GUINT_TO_POINTER(g_unix_fd_add(fd, G_IO_IN, discard_output, supervisor)));
}

int supervisor_null(const struct supervisor *supervisor) {
    return supervisor->null;
}

void supervisor_own(struct supervisor *supervisor, pid_t pid) {
    g_hash_table_add(supervisor->running, GINT_TO_POINTER(pid));
}

void supervisor_disown(struct supervisor *supervisor, pid_t pid) {
    g_hash_table_remove(supervisor->running, GINT_TO_POINTER(pid));
}

pid_t *supervisor_reserve(struct supervisor *supervisor) {
    return watchdog_reserve(supervisor->watchdog);
}
