#include "runner/core/schedule.h"

enum phase { WAITING, DOOMED, READY, PARKED, RUNNING, PAUSED, OVER };

struct task {
    enum phase phase;
    int blockers; /* needs that are not over */
    bool doomed;  /* one of them failed or was skipped */
    bool is_exclusive, has_lock, unmetered, persists, cleans_up, rests;
    bool failed;      /* once it is over */
    GSList *parked;   /* the tasks that wait for its lock */
    GSList *awaiting; /* and those that wait for it to end, without needing it */
    int *users, n_users;
    gint64 path; /* its duration, and that of the longest chain of users */
};

struct heap {
    int *tasks, count;
};

struct schedule {
    struct task *tasks;
    int *edges;
    struct heap ready[2]; /* by whether they are unmetered */
    int *doomed, n_doomed, next_doomed;
    int free_slots, n_tasks, n_left;
    bool halted, is_final;
    GArray *deferred; /* tasks that clean up after a halt, and wait for a slot */
    GArray *lock_holders;
    bool (*collide)(const void *data, int a, int b);
    const void *data;
};

static bool goes_before(const struct schedule *schedule, int a, int b) {
    gint64 lead = schedule->tasks[a].path - schedule->tasks[b].path;
    return lead > 0 || (lead == 0 && a < b);
}

static void push_ready(struct schedule *schedule, int task) {
    struct heap *ready = &schedule->ready[schedule->tasks[task].unmetered];
    int *heap = ready->tasks, at = ready->count++;
    for (; at > 0 && goes_before(schedule, task, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = task;
    schedule->tasks[task].phase = READY;
}

static int pop_ready(struct schedule *schedule, struct heap *ready) {
    int *heap = ready->tasks, first = heap[0], last = heap[--ready->count], at = 0;
    for (int child = 1; child < ready->count; at = child, child = 2 * at + 1) {
        child += child + 1 < ready->count && goes_before(schedule, heap[child + 1], heap[child]);
        if (goes_before(schedule, last, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void link_users(struct schedule *schedule, const struct schedule_graph *graph) {
    size_t n_edges = 0;
    for (int i = 0; i < graph->n_tasks; i++)
        for (int j = 0; j < graph->tasks[i].n_needs; j++, n_edges++)
            schedule->tasks[graph->tasks[i].needs[j]].n_users++;
    int *next = schedule->edges = g_new(int, n_edges + 1);
    for (int i = 0; i < graph->n_tasks; i++) {
        schedule->tasks[i].users = next;
        next += schedule->tasks[i].n_users;
        schedule->tasks[i].n_users = 0;
    }
    for (int i = 0; i < graph->n_tasks; i++) {
        for (int j = 0; j < graph->tasks[i].n_needs; j++) {
            struct task *need = &schedule->tasks[graph->tasks[i].needs[j]];
            need->users[need->n_users++] = i;
        }
    }
}

static void unblock(struct schedule *schedule, int index) {
    struct task *task = &schedule->tasks[index];
    if (task->doomed && !task->persists) {
        task->phase = DOOMED;
        schedule->doomed[schedule->n_doomed++] = index;
    } else {
        push_ready(schedule, index);
    }
}

static void make_room(struct schedule *schedule, const struct schedule_graph *graph) {
    size_t count = (size_t)graph->n_tasks + 1;
    schedule->tasks = g_renew(struct task, schedule->tasks, count);
    schedule->doomed = g_renew(int, schedule->doomed, count);
    for (int unmetered = 0; unmetered <= 1; unmetered++)
        schedule->ready[unmetered] = (struct heap){g_renew(int, schedule->ready[unmetered].tasks, count), 0};
    for (; schedule->n_tasks < graph->n_tasks; schedule->n_tasks++) {
        const struct schedule_task *task = &graph->tasks[schedule->n_tasks];
        schedule->tasks[schedule->n_tasks] = (struct task){.phase = task->done ? OVER : WAITING,
                                                           .is_exclusive = task->is_exclusive,
                                                           .unmetered = task->unmetered,
                                                           .persists = task->persists,
                                                           .cleans_up = task->cleans_up};
        schedule->n_left += !task->done;
    }
    for (int i = 0; i < graph->n_tasks; i++)
        schedule->tasks[i].n_users = 0;
    g_clear_pointer(&schedule->edges, g_free);
}

void schedule_grow(struct schedule *schedule, const struct schedule_graph *graph) {
    make_room(schedule, graph);
    link_users(schedule, graph);
    for (int i = graph->n_tasks; i-- > 0;) {
        int index = graph->order[i];
        struct task *task = &schedule->tasks[index];
        task->path = 0;
        task->blockers = 0;
        g_clear_slist(&task->awaiting, NULL); /* it may now need one that awaits it */
        task->doomed = false;
        for (int j = 0; j < task->n_users; j++)
            task->path = MAX(task->path, schedule->tasks[task->users[j]].path);
        task->path += graph->tasks[index].duration;
        for (int j = 0; j < graph->tasks[index].n_needs; j++) {
            const struct task *need = &schedule->tasks[graph->tasks[index].needs[j]];
            task->blockers += need->phase != OVER;
            task->doomed |= need->failed;
        }
        if (task->phase == READY)
            push_ready(schedule, index);
        else if (task->phase == WAITING && !task->blockers)
            unblock(schedule, index);
    }
}

struct schedule *schedule_new(const struct schedule_graph *graph) {
    struct schedule *schedule = g_new(struct schedule, 1);
    *schedule = (struct schedule){.free_slots = graph->jobs,
                                  .lock_holders = g_array_new(false, false, sizeof(int)),
                                  .deferred = g_array_new(false, false, sizeof(int)),
                                  .collide = graph->collide,
                                  .data = graph->data};
    schedule_grow(schedule, graph);
    return schedule;
}

void schedule_free(struct schedule *schedule) {
    for (guint i = 0; i < schedule->lock_holders->len; i++)
        g_slist_free(schedule->tasks[g_array_index(schedule->lock_holders, int, i)].parked);
    for (int i = 0; i < schedule->n_tasks; i++)
        g_slist_free(schedule->tasks[i].awaiting);
    g_array_unref(schedule->lock_holders);
    g_array_unref(schedule->deferred);
    g_free(schedule->tasks);
    g_free(schedule->edges);
    g_free(schedule->ready[false].tasks);
    g_free(schedule->ready[true].tasks);
    g_free(schedule->doomed);
    g_free(schedule);
}

/* Gives the task the lock on its files, or parks it behind one that it collides with. */
static bool try_locking(struct schedule *schedule, int index) {
    struct task *task = &schedule->tasks[index];
    if (!task->is_exclusive || task->has_lock)
        return true;
    for (guint i = 0; i < schedule->lock_holders->len; i++) {
        int other = g_array_index(schedule->lock_holders, int, i);
        if (schedule->collide(schedule->data, index, other)) {
            schedule->tasks[other].parked =
                g_slist_prepend(schedule->tasks[other].parked, GINT_TO_POINTER(index));
            task->phase = PARKED;
            return false;
        }
    }
    g_array_append_val(schedule->lock_holders, index);
    task->has_lock = true;
    return true;
}

static void unlock(struct schedule *schedule, int index) {
    guint at = 0;
    while (g_array_index(schedule->lock_holders, int, at) != index)
        at++;
    g_array_remove_index_fast(schedule->lock_holders, at);
    schedule->tasks[index].has_lock = false;
    g_autoptr(GSList) parked = g_steal_pointer(&schedule->tasks[index].parked);
    for (const GSList *each = parked; each; each = each->next)
        push_ready(schedule, GPOINTER_TO_INT(each->data));
}

static void end_task(struct schedule *schedule, int index, enum schedule_outcome outcome) {
    struct task *task = &schedule->tasks[index];
    task->phase = OVER;
    task->failed = outcome == SCHEDULE_FAILED;
    schedule->n_left--;
    if (task->has_lock)
        unlock(schedule, index);
    for (int i = 0; i < task->n_users; i++) {
        struct task *user = &schedule->tasks[task->users[i]];
        user->doomed |= outcome == SCHEDULE_FAILED;
        if (--user->blockers == 0 && user->phase == WAITING)
            unblock(schedule, task->users[i]);
    }
    g_autoptr(GSList) awaiting = g_steal_pointer(&task->awaiting);
    for (const GSList *each = awaiting; each; each = each->next) {
        struct task *other = &schedule->tasks[GPOINTER_TO_INT(each->data)];
        if (--other->blockers == 0)
            unblock(schedule, GPOINTER_TO_INT(each->data));
    }
}

struct schedule_decision schedule_next(struct schedule *schedule) {
    if (schedule->next_doomed < schedule->n_doomed) {
        int task = schedule->doomed[schedule->next_doomed++];
        if (schedule->next_doomed == schedule->n_doomed)
            schedule->next_doomed = schedule->n_doomed = 0; /* a task that is reopened may come here again */
        end_task(schedule, task, SCHEDULE_FAILED);
        return (struct schedule_decision){SCHEDULE_SKIP, task};
    }
    for (guint i = 0; (schedule->free_slots || schedule->is_final) && i < schedule->deferred->len; i++)
        push_ready(schedule, g_array_index(schedule->deferred, int, i));
    if (schedule->deferred->len && (schedule->free_slots || schedule->is_final))
        g_array_set_size(schedule->deferred, 0);
    for (int unmetered = 0; unmetered <= 1; unmetered++) {
        struct heap *ready = &schedule->ready[unmetered];
        while (ready->count && (schedule->halted || unmetered || schedule->free_slots)) {
            int task = pop_ready(schedule, ready);
            if (schedule->halted && (schedule->is_final || !schedule->tasks[task].cleans_up)) {
                end_task(schedule, task, SCHEDULE_CANCELLED);
                return (struct schedule_decision){SCHEDULE_CANCEL, task};
            }
            if (!unmetered && !schedule->free_slots) {
                schedule->tasks[task].phase = PARKED;
                g_array_append_val(schedule->deferred, task);
            } else if (try_locking(schedule, task)) {
                schedule->tasks[task].phase = RUNNING;
                schedule->free_slots -= !unmetered;
                return (struct schedule_decision){SCHEDULE_START, task};
            }
        }
    }
    return (struct schedule_decision){SCHEDULE_WAIT, -1};
}

void schedule_unmeter(struct schedule *schedule, int task) {
    g_assert(schedule->tasks[task].phase == PAUSED);
    schedule->tasks[task].unmetered = true;
}

void schedule_pause(struct schedule *schedule, int task) {
    g_assert(schedule->tasks[task].phase == RUNNING);
    schedule->tasks[task].phase = PAUSED;
    schedule->tasks[task].rests = false;
    schedule->free_slots += !schedule->tasks[task].unmetered;
}

void schedule_yield(struct schedule *schedule, int task, bool rests) {
    g_assert(schedule->tasks[task].phase == PAUSED);
    schedule->tasks[task].rests = rests;
    if (schedule->tasks[task].has_lock)
        unlock(schedule, task);
}

void schedule_wake(struct schedule *schedule, int task) {
    g_assert(schedule->tasks[task].phase == PAUSED);
    push_ready(schedule, task);
}

void schedule_reopen(struct schedule *schedule, int index) {
    struct task *task = &schedule->tasks[index];
    g_assert(task->phase == OVER || task->phase == PAUSED || task->phase == WAITING);
    if (task->has_lock)
        unlock(schedule, index);
    schedule->n_left += task->phase == OVER;
    task->phase = WAITING;
    task->failed = false;
}

static void reach(GArray *reached, bool *seen, int task) {
    if (!seen[task])
        g_array_append_val(reached, task);
    seen[task] = true;
}

static bool waits_for(const struct schedule *schedule, int later, int earlier) {
    g_autofree bool *seen = g_new0(bool, (size_t)schedule->n_tasks);
    g_autoptr(GArray) reached = g_array_new(false, false, sizeof(int));
    reach(reached, seen, earlier);
    for (guint i = 0; i < reached->len && !seen[later]; i++) {
        const struct task *next = &schedule->tasks[g_array_index(reached, int, i)];
        for (int j = 0; j < next->n_users; j++)
            reach(reached, seen, next->users[j]);
        for (const GSList *each = next->awaiting; each; each = each->next)
            reach(reached, seen, GPOINTER_TO_INT(each->data));
    }
    return seen[later];
}

bool schedule_await(struct schedule *schedule, int task, int other) {
    if (schedule->tasks[other].phase == OVER || waits_for(schedule, other, task))
        return false;
    schedule_pause(schedule, task);
    schedule_reopen(schedule, task);
    schedule->tasks[task].blockers++;
    schedule->tasks[other].awaiting = g_slist_prepend(schedule->tasks[other].awaiting, GINT_TO_POINTER(task));
    return true;
}

void schedule_recall(struct schedule *schedule, int task) {
    schedule_reopen(schedule, task);
    push_ready(schedule, task);
}

bool schedule_is_under_way(const struct schedule *schedule, int task) {
    enum phase phase = schedule->tasks[task].phase;
    return phase != WAITING && phase != OVER && !(phase == PAUSED && schedule->tasks[task].rests);
}

void schedule_finish(struct schedule *schedule, int task, enum schedule_outcome outcome) {
    g_assert(outcome != SCHEDULE_CANCELLED || schedule->halted);
    schedule_pause(schedule, task);
    end_task(schedule, task, outcome);
}

int schedule_borrow(struct schedule *schedule, int most) {
    int slots = CLAMP(most, 0, schedule->free_slots);
    schedule->free_slots -= slots;
    return slots;
}

void schedule_give_back(struct schedule *schedule, int slots) {
    schedule->free_slots += slots;
}

void schedule_halt(struct schedule *schedule, bool is_final) {
    schedule->halted = true;
    schedule->is_final |= is_final;
}

bool schedule_done(const struct schedule *schedule) {
    return schedule->n_left == 0;
}
