#include "runner/process/workers.h"

#include "runner/process/lanes.h"

#include <glib.h>

enum { LEAST_THREADS = 4, MOST_THREADS = 16 };

struct job {
    void (*work)(void *data), (*done)(void *data);
    void *data;
};

static gboolean finish_job(void *data) {
    const struct job *job = data;
    job->done(job->data);
    return G_SOURCE_REMOVE;
}

static void do_job(void *data, G_GNUC_UNUSED void *unused) {
    struct job *job = data;
    job->work(job->data);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish_job, job, g_free);
}

void workers_run(void (*work)(void *data), void (*done)(void *data), void *data) {
    static GThreadPool *pool;
    if (!pool) {
        int cores = (int)g_get_num_processors();
        pool = g_thread_pool_new(do_job, NULL, CLAMP(cores, LEAST_THREADS, MOST_THREADS), FALSE, NULL);
    }
    g_thread_pool_push(pool, g_memdup2(&(struct job){work, done, data}, sizeof(struct job)), NULL);
}

void workers_run_unless(bool is_brief, void (*work)(void *data), void (*done)(void *data), void *data) {
    if (is_brief) {
        work(data);
        lanes_defer(done, data);
    } else {
        workers_run(work, done, data);
    }
}
