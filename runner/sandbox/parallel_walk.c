#include "runner/sandbox/parallel_walk.h"

#include <stdbool.h>

/* A waiting task may hold descriptors, so few may wait. */
enum { MAX_THREADS = 7, MAX_WAITING = 4 };

struct handover {
    struct parallel_walk *walk;
    void *task;
};

static void run_handover(void *data, G_GNUC_UNUSED void *unused) {
    g_autofree struct handover *handover = data;
    struct parallel_walk *walk = handover->walk;
    walk->work(handover->task);
    g_mutex_lock(&walk->lock);
    if (!--walk->pending)
        g_cond_signal(&walk->idle);
    g_mutex_unlock(&walk->lock);
}

static void *make_pool(G_GNUC_UNUSED void *unused) {
    return g_thread_pool_new(run_handover, NULL, CLAMP((int)g_get_num_processors(), 1, MAX_THREADS), false,
                             NULL);
}

void parallel_walk_do(struct parallel_walk *walk, void *task) {
    static GOnce once = G_ONCE_INIT;
    GThreadPool *pool = g_once(&once, make_pool, NULL);
    if (g_thread_pool_unprocessed(pool) >= MAX_WAITING) {
        walk->work(task);
        return;
    }
    g_mutex_lock(&walk->lock);
    walk->pending++;
    g_mutex_unlock(&walk->lock);
    g_thread_pool_push(pool, g_memdup2(&(struct handover){walk, task}, sizeof(struct handover)), NULL);
}

void parallel_walk_finish(struct parallel_walk *walk) {
    g_mutex_lock(&walk->lock);
    while (walk->pending)
        g_cond_wait(&walk->idle, &walk->lock);
    g_mutex_unlock(&walk->lock);
    g_cond_clear(&walk->idle);
    g_mutex_clear(&walk->lock);
}
