#include "runner/process/starters.h"

#include <glib.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { MAX_STARTERS = 16, AWAKE_MICROSECONDS = 150 };

static struct starter {
    GThread *thread; /* NULL until it is first needed */
    sem_t called;
    void (*start)(void *data); /* NULL while it is free */
    void (*done)(void *data);
    void *data;
    atomic_bool is_done;
} starters[MAX_STARTERS];

static int n_starters;

/* The next command usually comes within microseconds. A thread that slept for it would often be woken on a
 * busy core, while its own stood idle. */
static void await_call(struct starter *starter) {
    for (gint64 until = g_get_monotonic_time() + AWAKE_MICROSECONDS; g_get_monotonic_time() < until;
         g_thread_yield())
        if (sem_trywait(&starter->called) == 0)
            return;
    while (sem_wait(&starter->called) != 0)
        continue;
}

G_NORETURN static void *serve(void *data) {
    for (struct starter *starter = data;;) {
        await_call(starter);
        starter->start(starter->data);
        starter->is_done = true;
        g_main_context_wakeup(NULL);
    }
}

static gboolean has_news(G_GNUC_UNUSED GSource *source) {
    for (int i = 0; i < n_starters; i++)
        if (starters[i].is_done)
            return true;
    return false;
}

static gboolean prepare(GSource *source, int *timeout) {
    *timeout = -1;
    return has_news(source);
}

static gboolean dispatch(G_GNUC_UNUSED GSource *source, G_GNUC_UNUSED GSourceFunc callback,
                         G_GNUC_UNUSED void *data) {
    for (struct starter *starter = starters; starter < starters + n_starters; starter++) {
        if (atomic_exchange(&starter->is_done, false)) {
            starter->start = NULL;
            starter->done(starter->data);
        }
    }
    return G_SOURCE_CONTINUE;
}

bool starters_offer(void (*start)(void *data), void (*done)(void *data), void *data) {
    static GSourceFuncs functions = {.prepare = prepare, .check = has_news, .dispatch = dispatch};
    if (!n_starters) {
        n_starters = MIN((int)g_get_num_processors(), MAX_STARTERS);
        g_autoptr(GSource) source = g_source_new(&functions, sizeof *source);
        g_source_attach(source, NULL);
    }
    struct starter *starter = starters;
    while (starter < starters + n_starters && starter->start)
        starter++;
    if (starter == starters + n_starters)
        return false;
    if (!starter->thread) {
        sem_init(&starter->called, 0, 0);
        starter->thread = g_thread_try_new("starter", serve, starter, NULL);
    }
    if (!starter->thread)
        return false;
    starter->start = start;
    starter->done = done;
    starter->data = data;
    sem_post(&starter->called);
    return true;
}
