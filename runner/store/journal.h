/* journal.h: a run's events in SQLite, one row each. One process writes; any number may read meanwhile. */
#pragma once

#include "spec/event/event.h"
#include "spec/text/failure.h"

enum { JOURNAL_FORMAT = 1 };
#define JOURNAL_LAST G_MAXINT64 /* in place of a seq */
#define JOURNAL_DAMAGE_HINT HINT "other runs are not affected; run the plan again"

typedef struct journal Journal;

/* A glance is a quicker way to read, for one who closes at once: it may miss a writer that comes later. */
enum journal_mode { JOURNAL_CREATE, JOURNAL_APPEND, JOURNAL_READ, JOURNAL_GLANCE };

struct journal *journal_open(const char *path, enum journal_mode mode, GError **error);
/* What was not committed is lost. */
void journal_close(struct journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

bool journal_append(struct journal *journal, const struct event *event, GError **error);
/* Makes what was appended visible to readers, and safe from the death of this process. */
bool journal_commit(struct journal *journal, GError **error);

/* From now on a power cut cannot damage the journal, and journal_sync makes commits outlast one. */
bool journal_make_durable(struct journal *journal, GError **error);
/* Waits for the disk. Safe in another thread. */
bool journal_sync(const struct journal *journal, GError **error);

/* Whether its path no longer names the file that is open. */
bool journal_has_moved(const struct journal *journal);
/* Writes the journal to its path again, after the file was deleted while open. */
bool journal_restore(struct journal *journal, GError **error);

/* Called with each event's line of JSON, which has no line end. False stops the reading with its error. */
typedef bool journal_visitor(void *data, const char *line, size_t size, GError **error);
bool journal_read(struct journal *journal, gint64 after_seq, journal_visitor *visit, void *data,
                  GError **error);
/* The event with this seq. Returns what it borrows from, as a new reference; or NULL. */
json_t *journal_fetch(struct journal *journal, gint64 seq, struct event *event, GError **error);
/* Visits the events of one type whose lines hold `text`, which saves parsing the others. What cannot be read
 * is passed over. */
void journal_search(struct journal *journal, enum event_type type, const char *text,
                    void (*visit)(void *data, const struct event *event), void *data);
