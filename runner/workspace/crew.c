#include "runner/workspace/crew.h"

#include <stdbool.h>

/* A waiting task may hold descriptors, so few may wait. */
enum { MOST_THREADS = 7, MOST_WAITING = 4 };

struct handover {
    struct crew *crew;
    void *task;
};

static void run_handover(void *data, G_GNUC_UNUSED void *unused) {
    g_autofree struct handover *handover = data;
    struct crew *crew = handover->crew;
    crew->work(handover->task);
    g_mutex_lock(&crew->lock);
    if (!--crew->pending)
        g_cond_signal(&crew->idle);
    g_mutex_unlock(&crew->lock);
}

static void *make_pool(G_GNUC_UNUSED void *unused) {
    return g_thread_pool_new(run_handover, NULL, CLAMP((int)g_get_num_processors(), 1, MOST_THREADS), false,
                             NULL);
}

void crew_do(struct crew *crew, void *task) {
    static GOnce once = G_ONCE_INIT;
    GThreadPool *pool = g_once(&once, make_pool, NULL);
    if (g_thread_pool_unprocessed(pool) >= MOST_WAITING) {
        crew->work(task);
        return;
    }
    g_mutex_lock(&crew->lock);
    crew->pending++;
    g_mutex_unlock(&crew->lock);
    g_thread_pool_push(pool, g_memdup2(&(struct handover){crew, task}, sizeof(struct handover)), NULL);
}

void crew_finish(struct crew *crew) {
    g_mutex_lock(&crew->lock);
    while (crew->pending)
        g_cond_wait(&crew->idle, &crew->lock);
    g_mutex_unlock(&crew->lock);
    g_cond_clear(&crew->idle);
    g_mutex_clear(&crew->lock);
}
