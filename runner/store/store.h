/* store.h: where a project keeps its runs.
 *
 *   .fleetrun/runs/ID/         the journal, the report, and the plan, prompts and logs as files
 *   .fleetrun/runs/ID.tar.zst  the archive
 *
 * Each run has a journal of its own, so that runs never wait for each other and damage stays in one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define STORE_FOLDER ".fleetrun"
/* Where an archive has the hidden files that lay outside the project. A restaged project has them beside it.
 */
#define STORE_HIDDEN STORE_FOLDER "/hidden/"
#define STORE_RUNS STORE_FOLDER "/runs"
#define STORE_JOURNAL "journal.db"
#define STORE_REPORT "report.json"
#define STORE_RESOLVED "resolved.json"
#define STORE_PATCH "run.patch"
#define STORE_BLOBS "blobs"
#define STORE_ASIDE "aside" /* marks a run that served another command, and so is never the latest */
#define STORE_ARCHIVE_SUFFIX ".tar.zst"

typedef struct run_folder {
    char *root; /* the project's */
    char *id;
    char *path, *journal, *archive;
    int lock; /* -1 unless we hold it */
} RunFolder;

bool store_hide_from_git(const char *root, GError **error);

/* Makes and locks the folder of a new run. Its id is the time, so ids sort by age. */
struct run_folder *store_create_run(const char *root, GError **error);
/* Names a run's files, whether or not they exist. */
struct run_folder *store_run(const char *root, const char *id);
void run_folder_free(struct run_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunFolder, run_folder_free)

/* Makes us the run's one runner, until the folder is freed or we die. */
bool store_lock(struct run_folder *folder, GError **error);
/* The process that holds the lock: 0 for none, -1 for one that we cannot see. */
pid_t store_runner(const struct run_folder *folder);
/* False for a run that has not got as far as recording its plan, and so has started nothing. */
bool store_has_begun(const struct run_folder *folder);
bool store_is_aside(const struct run_folder *folder);
gint64 store_idle_time(const struct run_folder *folder);
bool store_remove(const struct run_folder *folder, GError **error);

bool store_is_id(const char *name);
/* The ids of the project's runs, newest first. */
GPtrArray *store_list_runs(const char *root);

/* The path of one of an attempt's files, such as logs/NODE.2.stdout. */
char *store_attempt_file(const struct run_folder *folder, const char *kind, const char *node, gint64 attempt,
                         const char *suffix);
/* Where the run keeps the plan's source file with this index, whose absolute path in the project `root` is
 * `path`. */
char *store_source(const struct run_folder *folder, const char *root, const char *path, guint index);
