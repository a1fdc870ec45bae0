#include "runner/process/process.h"

#include "runner/process/deadline.h"
#include "runner/process/process_tree.h"
#include "runner/process/starters.h"
#include "spec/text/failure.h"
#include "spec/text/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER G_MAXINT64
/* How long a starter stays with a process before it leaves that to the loop. */
#define STARTER_PATIENCE_MILLISECONDS 10
/* A child that outlives its command by more than this is taken for a server. */
#define HELPER_PATIENCE G_TIME_SPAN_SECOND

/* A command's children may go on printing after its exit, as through `> >(tee log)`. We read on until they
 * have been `quiet`, for at `most`. Output that something depends on is worth a longer wait. */
static const struct linger {
    gint64 quiet, most;
} lingers[] = {
    [false] = {200 * G_TIME_SPAN_MILLISECOND, 2 * G_TIME_SPAN_SECOND},
    [true] = {G_TIME_SPAN_SECOND, 10 * G_TIME_SPAN_SECOND},
};

enum { READ_SIZE = 64 << 10, WIDE_PIPE_SIZE = 1 << 20, DESCRIPTORS = STREAMS + 1 };

/* Those that have been started and are not over. */
static int n_processes;

struct watched {
    int fd;
    void *tag; /* NULL unless it is open */
    GIOCondition ready;
};

/* All that a starter's thread sees. */
struct start {
    const struct launch *launch;
    int null;
    pid_t pid;
    int fds[DESCRIPTORS]; /* to watch: stdout, stderr and the exit */
    struct deadline timeout;
    GError *error;
};

struct process {
    GSource source;
    struct start start;
    struct supervisor *supervisor;
    struct launch launch;
    pid_t pid;
    pid_t *session; /* where the watchdog reads it */
    union {
        struct {
            struct watched streams[STREAMS], exit;
        };
        struct watched watched[DESCRIPTORS];
    };
    bool widened[STREAMS];
    struct process_result result;
    char tag[64];
    struct process_tree tree;
    struct deadline timeout;
    gint64 kill_at, exited_at, heard_at;
};

static void watch(struct process *process, struct watched *watched, int fd) {
    *watched = (struct watched){fd, fd < 0 ? NULL : g_source_add_unix_fd(&process->source, fd, G_IO_IN), 0};
}

static void unwatch(struct process *process, struct watched *watched) {
    g_source_remove_unix_fd(&process->source, g_steal_pointer(&watched->tag));
    close(watched->fd);
}

static ssize_t pass_output(struct process *process, enum stream stream) {
    char bytes[READ_SIZE];
    ssize_t size = read(process->streams[stream].fd, bytes, sizeof bytes);
    if (size > 0)
        process->launch.on_output(process->launch.data, stream, bytes, (size_t)size);
    /* A full read means a flood, which a larger pipe carries with far fewer switches between us and it. */
    if (size == READ_SIZE && !process->widened[stream])
        fcntl(process->streams[stream].fd, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    process->widened[stream] |= size == READ_SIZE;
    process->heard_at = g_get_monotonic_time();
    return size;
}

static void begin_stop(struct process *process, gint64 grace) {
    gint64 kill_at = g_get_monotonic_time() + grace;
    if (process->kill_at == NEVER || !grace)
        process_tree_signal(&process->tree, grace ? SIGTERM : SIGKILL);
    process->kill_at = MIN(process->kill_at, kill_at);
    g_source_set_ready_time(&process->source, 0);
}

static bool has_children(struct process *process) {
    bool may_have = process->launch.awaits_helpers ? supervisor_may_have_orphans(process->supervisor)
                                                   : kill(-process->pid, 0) == 0;
    return may_have && process_tree_signal(&process->tree, 0);
}

void process_stop(struct process *process, gint64 grace) {
    /* One that has exited keeps the result that it earned. */
    if (!process->exited_at && process->result.ending == ENDED_BY_ITSELF)
        process->result.ending = ENDED_BY_STOP;
    if (process->exited_at && process->launch.may_leave_children)
        process->result.left_children |= has_children(process);
    begin_stop(process, grace);
}

static void collect_exit(struct process *process, gint64 now) {
    if (process->result.ending == ENDED_BY_ITSELF && deadline_was_missed(&process->timeout))
        process->result.ending = ENDED_BY_TIMEOUT;
    int status = 0;
    waitpid(process->pid, &status, 0);
    supervisor_disown(process->supervisor, process->pid);
    unwatch(process, &process->exit);
    process->result.exit = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    process->result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    process->exited_at = process->heard_at = now;
    process->launch.may_leave_children &= status == 0 && process->result.ending == ENDED_BY_ITSELF;
}

static void forget(struct process *process) {
    n_processes--;
    *process->session = 0;
    process_tree_clear(&process->tree);
    deadline_close(&process->timeout);
}

static void finish(struct process *process) {
    for (enum stream stream = 0; stream < STREAMS; stream++) {
        if (!process->streams[stream].tag)
            continue;
        int waiting = 0;
        ioctl(process->streams[stream].fd, FIONREAD, &waiting);
        for (ssize_t size = 1; waiting > 0 && size > 0; waiting -= (int)size)
            size = pass_output(process, stream);
        supervisor_drain(process->supervisor, process->streams[stream].fd);
    }
    if (process->exit.tag) {
        supervisor_disown(process->supervisor, process->pid);
        close(process->exit.fd);
    }
    g_source_destroy(&process->source);
    forget(process);
    process->launch.on_end(process->launch.data, &process->result);
}

static gint64 timeout_at(const struct process *process) {
    return process->timeout.at ?: NEVER;
}

static gint64 deadline(const struct process *process) {
    if (!process->exit.tag || process->kill_at != NEVER)
        return NEVER;
    return MIN(timeout_at(process),
               process->launch.idle_timeout ? process->heard_at + process->launch.idle_timeout : NEVER);
}

static bool has_writer(const struct watched *stream) {
    return stream->tag && !(stream->ready & G_IO_HUP);
}

/* As advance, for a process whose children may stay. Each look scans /proc, so they grow further apart. */
static gint64 await_helpers(struct process *process, gint64 now) {
    bool has_any = has_children(process);
    gint64 waited = now - process->exited_at;
    if (has_any && process->launch.awaits_helpers && waited < HELPER_PATIENCE)
        return now + MIN(MAX(waited / 4, PROCESS_TREE_POLL_INTERVAL), HELPER_PATIENCE - waited);
    process->result.left_children = has_any;
    return 0;
}

/* Returns when there will next be something to do, or 0 if the process is over. */
static gint64 advance(struct process *process, gint64 now) {
    if (now >= deadline(process)) {
        process->result.ending = now >= timeout_at(process) ? ENDED_BY_TIMEOUT : ENDED_BY_SILENCE;
        begin_stop(process, PROCESS_GRACE);
    }
    if (process->kill_at != NEVER) {
        int alive = process_tree_signal(&process->tree, now >= process->kill_at ? SIGKILL : 0);
        bool over = (!alive && !process->exit.tag) || now > process->kill_at + PROCESS_TREE_KILL_PATIENCE;
        return over ? 0 : now + PROCESS_TREE_POLL_INTERVAL * (now >= process->kill_at ? 1 : 5);
    }
    if (process->exit.tag)
        return deadline(process);
    const struct linger *linger = &lingers[process->launch.output_matters];
    if ((process->streams[STREAM_OUT].tag || process->streams[STREAM_ERR].tag) &&
        now < process->heard_at + linger->quiet) {
        if (now < process->exited_at + linger->most)
            return process->heard_at + linger->quiet;
        if (process->launch.output_matters &&
            (has_writer(&process->streams[STREAM_OUT]) || has_writer(&process->streams[STREAM_ERR])))
            process->result.ending = ENDED_UNFINISHED;
    }
    if (process->launch.may_leave_children)
        return await_helpers(process, now);
    if (!supervisor_may_have_orphans(process->supervisor) || !process_tree_signal(&process->tree, 0))
        return 0;
    begin_stop(process, PROCESS_GRACE);
    return now + PROCESS_TREE_POLL_INTERVAL;
}

static void list_descriptors(const struct process *process, GPollFD polled[DESCRIPTORS]) {
    for (int i = 0; i < DESCRIPTORS; i++)
        polled[i] = (GPollFD){process->watched[i].tag ? process->watched[i].fd : -1, G_IO_IN, 0};
}

static void look_afresh(struct process *process) {
    GPollFD polled[DESCRIPTORS];
    list_descriptors(process, polled);
    g_poll(polled, DESCRIPTORS, 0);
    for (int i = 0; i < DESCRIPTORS; i++)
        process->watched[i].ready = polled[i].revents;
}

static void attend(struct process *process) {
    gint64 now = g_get_monotonic_time(), due = g_source_get_ready_time(&process->source);
    /* What the loop saw may be old by now, and no limit is to be enforced on that. */
    if (due >= 0 && now >= due)
        look_afresh(process);
    for (enum stream stream = 0; stream < STREAMS; stream++) {
        GIOCondition ready = process->streams[stream].ready;
        if (ready && (!(ready & G_IO_IN) || pass_output(process, stream) <= 0))
            unwatch(process, &process->streams[stream]);
    }
    if (process->exit.ready)
        collect_exit(process, now);
    /* While a stop is under way, each look costs a scan of /proc: too much for every piece of output. */
    else if (process->kill_at != NEVER && now < due)
        return;
    due = advance(process, now);
    if (due)
        g_source_set_ready_time(&process->source, due == NEVER ? -1 : due);
    else
        finish(process);
}

static gboolean dispatch(GSource *source, G_GNUC_UNUSED GSourceFunc callback, G_GNUC_UNUSED void *data) {
    struct process *process = (struct process *)source;
    for (struct watched *each = process->watched; each < process->watched + DESCRIPTORS; each++)
        each->ready = each->tag ? g_source_query_unix_fd(source, each->tag) : 0;
    attend(process);
    return G_SOURCE_CONTINUE;
}

static void close_all(const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static void spawn_piped(struct start *start) {
    const struct launch *launch = start->launch;
    int out[2] = {-1, -1}, err[2] = {-1, -1}, *ours = start->fds;
    int input = launch->input ? open(launch->input, O_RDONLY | O_CLOEXEC) : -1;
    start->pid = -1;
    if ((launch->input && input < 0) || pipe2(out, O_CLOEXEC) != 0 ||
        (!launch->merge_streams && pipe2(err, O_CLOEXEC) != 0))
        fail_errno(&start->error, "cannot connect to the command");
    else
        start->pid =
            spawn(launch->invocation,
                  (int[]){input < 0 ? start->null : input, out[1], launch->merge_streams ? out[1] : err[1]},
                  3, &start->error);
    close_all((int[]){input, out[1], err[1]}, 3);
    ours[0] = out[0];
    ours[1] = err[0];
    ours[2] = start->pid < 0 ? -1 : pidfd_open(start->pid, 0);
    bool is_watched =
        ours[2] >= 0 && (!launch->timeout ||
                         deadline_open(&start->timeout, ours[2], g_get_monotonic_time() + launch->timeout));
    if (start->pid >= 0 && !is_watched) {
        fail_errno(&start->error, "cannot watch the command");
        kill(-start->pid, SIGKILL);
    }
    if (!is_watched) {
        close_all(ours, DESCRIPTORS);
        deadline_close(&start->timeout);
    }
}

static void begin_watch(struct process *process) {
    process->pid = process->start.pid;
    process->heard_at = g_get_monotonic_time();
    process->timeout = process->start.timeout;
    for (int i = 0; i < DESCRIPTORS; i++)
        watch(process, &process->watched[i], process->start.fds[i]);
    if (deadline(process) != NEVER)
        g_source_set_ready_time(&process->source, deadline(process));
    supervisor_own(process->supervisor, process->pid);
}

static void start_and_wait(void *data) {
    struct start *start = &((struct process *)data)->start;
    spawn_piped(start);
    if (!start->error)
        g_poll(&(GPollFD){start->fds[STREAMS], G_IO_IN, 0}, 1, STARTER_PATIENCE_MILLISECONDS);
}

/* A process that is over by now never joins the loop. */
static void after_starting(void *data) {
    g_autoptr(GSource) source = data;
    struct process *process = data;
    g_autoptr(GError) error = process->start.error;
    if (error) {
        forget(process);
        process->launch.on_end(process->launch.data, &(struct process_result){.unstarted = error->message});
        return;
    }
    begin_watch(process);
    if (process->kill_at != NEVER) { /* the stop came before it did */
        process_tree_signal(&process->tree, SIGTERM);
        g_source_set_ready_time(source, 0);
    }
    look_afresh(process);
    attend(process);
    if (!g_source_is_destroyed(source))
        g_source_attach(source, NULL);
}

struct process *process_start(struct supervisor *supervisor, const struct launch *launch, GError **error) {
    static GSourceFuncs functions = {.dispatch = dispatch};
    static unsigned started;
    char serial[16];
    g_snprintf(serial, sizeof serial, "%u.", ++started);
    invocation_set(launch->invocation, supervisor_tag(supervisor), serial);
    struct process *process = (struct process *)g_source_new(&functions, sizeof *process);
    process->supervisor = supervisor;
    process->launch = *launch;
    g_snprintf(process->tag, sizeof process->tag, "%s=%s", supervisor_tag(supervisor), serial);
    process->tree = (struct process_tree){.sessions = &process->pid, .n_sessions = 1, .tag = process->tag};
    process->kill_at = NEVER;
    process->session = launch->invocation->session = supervisor_reserve(supervisor);
    process->start = (struct start){.launch = &process->launch, .null = supervisor_null(supervisor)};
    /* With nothing else under way, a thread would only add the time that it takes to wake. */
    if (n_processes++ && launch->may_be_brief && starters_offer(start_and_wait, after_starting, process))
        return process;

    g_autoptr(GSource) source = &process->source;
    spawn_piped(&process->start);
    if (process->start.error) {
        g_propagate_error(error, process->start.error);
        forget(process);
        return NULL;
    }
    begin_watch(process);
    g_source_attach(source, NULL);
    return process;
}

char *process_describe(const struct process_result *result, const struct launch *launch) {
    if (result->ending == ENDED_BY_TIMEOUT)
        return g_strdup_printf("timed out after %s", duration_format(launch->timeout).text);
    if (result->ending == ENDED_BY_SILENCE)
        return g_strdup_printf("printed nothing for %s" HINT
                               "find what it was waiting for, or raise `idle_timeout`",
                               duration_format(launch->idle_timeout).text);
    if (result->ending == ENDED_BY_STOP)
        return g_strdup("was stopped");
    if (result->ending == ENDED_UNFINISHED)
        return g_strdup_printf("left a process that was still printing %s later" HINT
                               "wait for it, or send its output to a file",
                               duration_format(lingers[true].most).text);
    if (result->signal)
        return g_strdup_printf("was killed by signal %d (SIG%s)", result->signal,
                               sigabbrev_np(result->signal) ?: "RT");
    return g_strdup_printf("exited with %d", result->exit);
}
