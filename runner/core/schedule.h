/* schedule.h: decides which task runs next. No I/O and no clock, so tests drive it by simulation.
 * The caller loops: take decisions until there is none, act on them, report each ending. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct schedule_task {
    const int *needs;
    int n_needs;
    gint64 duration;   /* expected, in any one unit; more than 0 */
    bool done;         /* satisfied already */
    bool is_exclusive; /* may collide with others that do */
    bool unmetered;    /* takes no slot, for something else limits it */
    bool persists;     /* starts once its needs are over, however they ended */
    bool cleans_up;    /* starts even after a halt, unless that is final */
};

struct schedule_graph {
    const struct schedule_task *tasks;
    const int *order; /* every task, each after its needs */
    int n_tasks;
    int jobs; /* the most that run at once */
    /* Two tasks that collide are never under way together, from the first start of one until it ends or
     * yields. */
    bool (*collide)(const void *data, int a, int b);
    const void *data;
};

enum schedule_action {
    SCHEDULE_WAIT,   /* nothing to do until a task ends */
    SCHEDULE_START,  /* the task now holds a slot */
    SCHEDULE_SKIP,   /* a need failed or was skipped; the task is over */
    SCHEDULE_CANCEL, /* the schedule was halted; the task is over */
};

struct schedule_decision {
    enum schedule_action action;
    int task;
};

enum schedule_outcome { SCHEDULE_SATISFIED, SCHEDULE_FAILED, SCHEDULE_CANCELLED };

/* Copies what it needs of the graph. */
struct schedule *schedule_new(const struct schedule_graph *graph);
void schedule_free(struct schedule *schedule);
/* Takes a graph with more tasks after the old ones, and other needs for tasks that are still waiting. It ends
 * every schedule_await. */
void schedule_grow(struct schedule *schedule, const struct schedule_graph *graph);

/* Of the ready tasks, the one with the longest remaining path starts first; ties go to the lowest index.
 * Nothing is decided about a task until all its needs are over. */
struct schedule_decision schedule_next(struct schedule *schedule);

/* Ends a started task and frees its slot. */
void schedule_finish(struct schedule *schedule, int task, enum schedule_outcome outcome);
/* Frees a started task's slot without ending it. It starts again some time after schedule_wake. */
void schedule_pause(struct schedule *schedule, int task);
/* Makes a paused task give up its lock as well. With `rests`, it does not count as under way meanwhile. */
void schedule_yield(struct schedule *schedule, int task, bool rests);
void schedule_wake(struct schedule *schedule, int task);
/* Makes a started task give up its slot and its lock, and start again once `other` is over, however that
 * ends. Does nothing and returns false if it is over already, or waits for this one. */
bool schedule_await(struct schedule *schedule, int task, int other);
/* Makes a task that is over, and that none needs, ready once more. */
void schedule_recall(struct schedule *schedule, int task);
/* Makes a task that is over or paused wait for its needs again. Reopen all that need it too, then call
 * schedule_grow. */
void schedule_reopen(struct schedule *schedule, int index);
/* True from when its needs are over until it is. */
bool schedule_is_under_way(const struct schedule *schedule, int task);
/* Makes a paused task unmetered. */
void schedule_unmeter(struct schedule *schedule, int task);

/* Takes up to `most` free slots for work that is no task's, and returns how many. */
int schedule_borrow(struct schedule *schedule, int most);
void schedule_give_back(struct schedule *schedule, int slots);

/* From now on nothing starts but what cleans up, and with `is_final` not even that. */
void schedule_halt(struct schedule *schedule, bool is_final);
/* True once every task is over. */
bool schedule_done(const struct schedule *schedule);
