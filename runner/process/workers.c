#include "runner/process/workers.h"

#include <glib.h>

enum { LEAST_THREADS = 4, MAX_THREADS = 16, MAX_WHEN_STUCK = 64, STUCK_MILLISECONDS = 50 };

struct job {
    void (*work)(void *data), (*done)(void *data);
    void *data;
};

static GThreadPool *pool;
static guint watch;      /* the timer that runs while jobs wait */
static gint has_started; /* a job, since that last fired */
static _Thread_local bool is_worker;

static gboolean finish_job(void *data) {
    const struct job *job = data;
    job->done(job->data);
    return G_SOURCE_REMOVE;
}

static void do_job(void *data, G_GNUC_UNUSED void *unused) {
    struct job *job = data;
    is_worker = true;
    g_atomic_int_set(&has_started, true);
    job->work(job->data);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish_job, job, g_free);
}

static int usual_threads(void) {
    int cores = (int)g_get_num_processors();
    return CLAMP(cores, LEAST_THREADS, MAX_THREADS);
}

static gboolean relieve(G_GNUC_UNUSED void *unused) {
    guint waiting = g_thread_pool_unprocessed(pool), busy = g_thread_pool_get_num_threads(pool);
    if (!waiting) {
        g_thread_pool_set_max_threads(pool, usual_threads(), NULL);
        watch = 0;
        return G_SOURCE_REMOVE;
    }
    if (!g_atomic_int_and(&has_started, false))
        g_thread_pool_set_max_threads(pool, (int)MIN(busy + LEAST_THREADS, MAX_WHEN_STUCK), NULL);
    return G_SOURCE_CONTINUE;
}

void workers_run(void (*work)(void *data), void (*done)(void *data), void *data) {
    pool = pool ?: g_thread_pool_new(do_job, NULL, usual_threads(), FALSE, NULL);
    g_thread_pool_push(pool, g_memdup2(&(struct job){work, done, data}, sizeof(struct job)), NULL);
    watch = watch ?: g_timeout_add(STUCK_MILLISECONDS, relieve, NULL);
}

bool workers_may_block(void) {
    return is_worker;
}

void workers_run_unless(bool is_brief, void (*work)(void *data), void (*done)(void *data), void *data) {
    if (is_brief) {
        work(data);
        done(data);
    } else {
        workers_run(work, done, data);
    }
}
