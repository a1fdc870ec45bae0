#include "runner/process/lanes.h"

#include <errno.h>
#include <glib.h>

/* The second keeps signals and timers from waiting long. */
enum { MAX_LANES = 16, MAX_CALLS_A_TURN = 32 };

struct call {
    void (*function)(void *data);
    void *data;
};

struct lane {
    GThread *thread; /* NULL until its first job */
    GCond called;
    struct call job; /* with no function while it is free */
};

static struct {
    GMutex lock;
    struct lane all[MAX_LANES];
    int count; /* 0 while they are closed */
    struct call advance;
    GQueue deferred;
    guint idle; /* by which the loop makes those calls */
} lanes;

static _Thread_local struct lane *own_lane;

static bool call_deferred(void) {
    g_autofree struct call *call = g_queue_pop_head(&lanes.deferred);
    if (call)
        call->function(call->data);
    return call;
}

static gboolean on_idle(G_GNUC_UNUSED void *unused) {
    lanes.idle = 0;
    for (guint left = lanes.deferred.length; left; left--)
        call_deferred();
    return G_SOURCE_REMOVE;
}

static void leave_deferred_to_loop(void) {
    if (lanes.deferred.length && !lanes.idle)
        lanes.idle = g_idle_add_full(G_PRIORITY_DEFAULT, on_idle, NULL, NULL);
}

void lanes_defer(void (*function)(void *data), void *data) {
    g_queue_push_tail(&lanes.deferred, g_memdup2(&(struct call){function, data}, sizeof(struct call)));
    if (!own_lane)
        leave_deferred_to_loop();
}

void lanes_release(void) {
    leave_deferred_to_loop();
    g_mutex_unlock(&lanes.lock);
}

void lanes_acquire(void) {
    g_mutex_lock(&lanes.lock);
}

static gint poll_released(GPollFD *fds, guint count, gint timeout) {
    lanes_release();
    gint ready = g_poll(fds, count, timeout);
    int cause = errno;
    lanes_acquire();
    errno = cause;
    return ready;
}

static void take_turn(struct lane *lane) {
    lane->job.function(lane->job.data);
    lane->job.function = NULL;
    int calls = 0;
    do
        lanes.advance.function(lanes.advance.data);
    while (calls++ < MAX_CALLS_A_TURN && call_deferred());
}

static void *drive(void *data) {
    own_lane = data;
    lanes_acquire();
    while (lanes.count) {
        while (own_lane->job.function)
            take_turn(own_lane);
        leave_deferred_to_loop();
        g_main_context_wakeup(NULL); /* the run may be over */
        g_cond_wait(&own_lane->called, &lanes.lock);
    }
    g_mutex_unlock(&lanes.lock);
    return NULL;
}

bool lanes_offer(void (*job)(void *data), void *data) {
    struct lane *lane = own_lane;
    for (int i = 0; i < lanes.count && (!lane || lane->job.function); i++)
        lane = &lanes.all[i];
    if (!lane || lane->job.function)
        return false;
    lane->thread = lane->thread ?: g_thread_try_new("lane", drive, lane, NULL);
    if (!lane->thread)
        return false;
    lane->job = (struct call){job, data};
    if (lane != own_lane)
        g_cond_signal(&lane->called);
    return true;
}

void lanes_open(void (*advance)(void *data), void *data) {
    lanes_acquire();
    lanes.count = MIN((int)g_get_num_processors(), MAX_LANES);
    lanes.advance = (struct call){advance, data};
    g_main_context_set_poll_func(NULL, poll_released);
}

void lanes_close(void) {
    g_main_context_set_poll_func(NULL, NULL);
    lanes.count = 0;
    lanes_release();
    for (struct lane *lane = lanes.all; lane < lanes.all + MAX_LANES && lane->thread; lane++) {
        g_cond_signal(&lane->called);
        g_thread_join(g_steal_pointer(&lane->thread));
    }
}
