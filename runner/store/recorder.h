/* recorder.h: the one way that an event enters a run: into the journal, through the fold, to the observer.
 * Commits are batched on the main loop, a few milliseconds after an event. */
#pragma once

#include "runner/store/journal.h"
#include "spec/event/state.h"

struct observer {
    void (*on_event)(void *data, const struct run_state *state, const struct event *event);
    void (*on_commit)(void *data); /* all events so far are in the journal */
    void *data;
    void (*on_notice)(void *data, const char *line);
};

typedef struct recorder {
    struct journal *journal;
    struct run_state *state;
    const struct mask *mask; /* applied to every event first */
    struct observer observer;
    /* Called from the loop, once, if the journal cannot be written or an output cannot be read back from it.
     * The state goes on without it. */
    void (*on_failure)(void *data, const GError *error);
    void *failure_data;
    GError *failure;
    gint64 committed; /* the seq up to which */
    guint timer;
} Recorder;

/* Opens the journal and folds what it holds. */
struct recorder *recorder_open(const char *path, enum journal_mode mode, GError **error);
/* One with no journal, whose observer hands the events on. */
struct recorder *recorder_new_unsaved(void);
void recorder_free(struct recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* Folds what another process has committed since. */
bool recorder_catch_up(struct recorder *recorder, GError **error);

/* Gives the event its seq and time, and records it. */
void record(struct recorder *recorder, struct event *event);
bool recorder_commit(struct recorder *recorder, GError **error);
/* Tells whoever watches of something that is no part of the run's record. */
void recorder_notice(struct recorder *recorder, const char *format, ...) G_GNUC_PRINTF(2, 3);
