/* Tells ThreadSanitizer what GLib's locks and queues order. They rest on futexes and on atomics in a library
 * that it has not instrumented, so it would take each handover for a race. The Makefile has the linker send
 * every call of a function that is named in a WRAP here. */
#include <fcntl.h>
#include <glib.h>
#include <linux/nsfs.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(name, result, ...)                                                                              \
    result __real_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

const char *__tsan_default_options(void);
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* GLib keeps its queues and sources under locks of its own, so what it does to them is not looked at. */
#define UNSEEN(call)                                                                                         \
    (AnnotateIgnoreWritesBegin(__FILE__, __LINE__), (call), AnnotateIgnoreWritesEnd(__FILE__, __LINE__))

const char *__tsan_default_options(void) {
    /* A pool's threads are never joined. */
    return "halt_on_error=1:report_thread_leaks=0:die_after_fork=0:atexit_sleep_ms=0";
}

/* The sanitizer has a thread of its own, and a process can enter a mount namespace only if no thread shares
 * its folders, and a user namespace only if it has no other thread. Ending that one is slow. */
WRAP(setns, int, int namespace, int kind) {
    if (ioctl(namespace, NS_GET_NSTYPE) == CLONE_NEWUSER)
        __sanitizer_sandbox_on_notify(NULL);
    return unshare(CLONE_FS) ?: __real_setns(namespace, kind);
}

/* It would take this for a fork, and stop watching the thread whose memory the child shares. */
WRAP(clone, int, int (*function)(void *), void *stack, int flags, void *argument) {
    return __clone(function, stack, flags, argument);
}

/* It makes a fork of this, so a failed exec looks like exit status 127. The parent must still wait until the
 * child has closed its descriptors. */
WRAP(vfork, pid_t, void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    if (child != 0) {
        close(ends[1]);
        (void)!read(ends[0], &(char){0}, 1);
        close(ends[0]);
    }
    return child;
}

WRAP(g_mutex_lock, void, GMutex *mutex) {
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(g_mutex_unlock, void, GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(g_cond_wait, void, GCond *condition, GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(g_cond_wait_until, gboolean, GCond *condition, GMutex *mutex, gint64 end) {
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(condition, mutex, end);
    __tsan_acquire(mutex);
    return signalled;
}

/* GLib makes a lock of its own for the first error, on whichever thread has that. */
__attribute__((constructor)) static void make_first_error(void) {
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}

struct first_call {
    GOnce *once;
    GThreadFunc function;
    void *argument;
};

static void *call_first(void *data) {
    const struct first_call *call = data;
    void *result = call->function(call->argument);
    __tsan_release((void *)&call->once->status); /* which g_once loads */
    return result;
}

WRAP(g_once_impl, void *, GOnce *once, GThreadFunc function, void *argument) {
    void *result = __real_g_once_impl(once, call_first, &(struct first_call){once, function, argument});
    __tsan_acquire((void *)&once->status);
    return result;
}

WRAP(g_once_init_enter, gboolean, volatile void *location) {
    gboolean is_first = __real_g_once_init_enter(location);
    __tsan_acquire((void *)location);
    return is_first;
}

WRAP(g_once_init_leave, void, volatile void *location, gsize result) {
    __tsan_release((void *)location);
    __real_g_once_init_leave(location, result);
}

/* Each task and each idle call is ordered after its own sender, and after no other. */

struct pool_function {
    GFunc function;
    void *data;
};

static char tasks_done;

static void run_task(void *task, void *data) {
    const struct pool_function *pool = data;
    __tsan_acquire(task);
    pool->function(task, pool->data);
    __tsan_release(&tasks_done);
}

WRAP(g_thread_pool_new, GThreadPool *, GFunc function, void *data, int threads, gboolean exclusive,
     GError **error) {
    void *kept = g_memdup2(&(struct pool_function){function, data}, sizeof(struct pool_function));
    GThreadPool *pool;
    UNSEEN(pool = __real_g_thread_pool_new(run_task, kept, threads, exclusive, error));
    return pool;
}

WRAP(g_thread_pool_push, gboolean, GThreadPool *pool, void *task, GError **error) {
    gboolean pushed;
    __tsan_release(task);
    UNSEEN(pushed = __real_g_thread_pool_push(pool, task, error));
    return pushed;
}

WRAP(g_thread_pool_set_max_threads, gboolean, GThreadPool *pool, int threads, GError **error) {
    gboolean is_set;
    UNSEEN(is_set = __real_g_thread_pool_set_max_threads(pool, threads, error));
    return is_set;
}

WRAP(g_thread_pool_free, void, GThreadPool *pool, gboolean immediate, gboolean wait) {
    UNSEEN(__real_g_thread_pool_free(pool, immediate, wait));
    __tsan_acquire(&tasks_done);
}

struct idle_call {
    GSourceFunc function;
    void *data;
    GDestroyNotify destroy;
};

static gboolean run_idle(void *data) {
    __tsan_acquire(data);
    const struct idle_call *call = data;
    return call->function(call->data);
}

static void end_idle(void *data) {
    __tsan_acquire(data);
    g_autofree struct idle_call *call = data;
    if (call->destroy)
        call->destroy(call->data);
}

WRAP(g_idle_add_full, guint, int priority, GSourceFunc function, void *data, GDestroyNotify destroy) {
    void *call = g_memdup2(&(struct idle_call){function, data, destroy}, sizeof(struct idle_call));
    guint source;
    __tsan_release(call);
    UNSEEN(source = __real_g_idle_add_full(priority, run_idle, call, end_idle));
    return source;
}
