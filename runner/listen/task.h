/* task.h: what the two halves of a worker share. worker.c keeps in touch with the bus, and task.c takes one
 * fact from its claim to its resolve or release. */
#pragma once

#include "runner/bus/client.h"
#include "runner/listen/board.h"
#include "runner/listen/job.h"

/* The fact in hand. Times are monotonic. */
struct task {
    char *id;          /* NULL if there is none */
    gint64 claimed_at; /* when its latest claim was sent */
    gint64 tries;      /* that it may have */
    struct job *job;
    bool told_failure, is_refused; /* the bus will not take its result */
};

struct worker {
    const struct session *model;
    const struct bus_settings *settings;
    const char *root, *instance;
    struct bus *bus;
    struct board *board; /* NULL until the bus has answered */
    unsigned resets;
    gint64 register_at;
    struct task task;
    bool is_cut_off, is_leaving;
    int status;
};

/* Prints a line, masked. */
void worker_say(const struct worker *worker, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Publishes a fact with one ref. Takes `payload`, which may be NULL. */
bool worker_post(struct worker *worker, const char *type, json_t *payload, const char *ref,
                 const char *target, GError **error);

/* One claims a fact, and the other makes the next move with it. Each returns whether to go on at once. */
bool task_take(struct worker *worker, GError **error);
bool task_advance(struct worker *worker, GError **error);
/* Until its claim is due for renewal or, if that is overdue, for another try at it. */
gint64 task_time_to_renewal(const struct worker *worker, gint64 now);
bool task_is_running(const struct task *task);
/* Stops its run, if it has one under way, and leaves the hand empty. */
void task_drop(struct task *task);
