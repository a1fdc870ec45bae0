/* session.h: what the commands that load a plan share: their options, the loading, and a run from its start
 * to its reports. Failures are printed here. */
#pragma once

#include "runner/engine/engine.h"
#include "runner/session/errors.h"
#include "runner/session/outputs.h"

#define ASKED_NODE "task"

typedef struct session {
    char *jobs, *fleet, *project;
    GStrv pairs, only_names, from_names;
    gboolean fail_fast, no_cache, verbose, quiet;
    struct outputs outputs;
    bool prints_answer; /* of ASKED_NODE, alone on stdout */
    bool is_aside;      /* it serves another command, whose stdout it leaves alone */
    bool to_inspect;    /* the plan is only looked at */

    char *plan_path, *plan_text; /* the text is NULL unless the plan is in no file */
    json_t *params, *only, *from;
    struct plan_elsewhere elsewhere;
    const struct plan_bounds *bounds;
    struct run_options options;
    struct plan *plan;
    struct mask *mask;
    struct run_folder *folder;
    struct recorder *recorder;
} Session;

void session_clear(struct session *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

// clang-format off
#define PARAM_OPTION(session) \
    {"param", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &(session).pairs, "Set one of the plan's params", "NAME=VALUE"}
#define FLEET_OPTION(session) \
    {"fleet", 0, 0, G_OPTION_ARG_FILENAME, &(session).fleet, "Use this fleet in place of the plan's", "FILE"}
#define JOBS_OPTION(session) \
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &(session).jobs, \
     "Run at most N nodes at once (default: a command for each core, and agents by their slots)", "N"}
#define CONSOLE_OPTIONS(session) \
    {"verbose", 'v', 0, G_OPTION_ARG_NONE, &(session).verbose, "Show what nodes print, as it comes", NULL}, \
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &(session).quiet, "Print only failures and the verdict", NULL}
#define RUN_OPTIONS(session) \
    JOBS_OPTION(session), PARAM_OPTION(session), FLEET_OPTION(session), CONSOLE_OPTIONS(session), \
    {"fail-fast", 0, 0, G_OPTION_ARG_NONE, &(session).fail_fast, "Stop everything at the first failure", NULL}, \
    {"no-cache", 0, 0, G_OPTION_ARG_NONE, &(session).no_cache, "Run nodes even if their results are cached", NULL}, \
    OUTPUT_OPTIONS((session).outputs)
// clang-format on

bool session_read_options(struct session *session);
/* Asks for what an earlier run in the project `root` was asked, where the command line leaves it open. */
bool session_recall(struct session *session, const json_t *before, const char *root);
/* Makes up a plan whose one node, ASKED_NODE, has the keys in `node` and `task` as its prompt. `settings` has
 * keys of the plan's own, or is NULL. */
void session_ask(struct session *session, const char *task, json_t *node, json_t *settings);
/* Makes up a plan that does nothing, for a command that wants only its fleet or its project. */
void session_idle(struct session *session, const char *path);
bool session_load(struct session *session);
/* Runs the loaded plan into `recorder`, with its log on `out`. The rest is as for engine_run. */
bool session_run(struct session *session, FILE *out, int *signal, GError **error);
/* Writes the run's report into its folder, and packs that. */
bool session_archive(const struct run_folder *folder, const struct recorder *recorder, GError **error);
/* Makes a run for the loaded plan in the project `root`. It alone prints nothing. */
bool session_create(struct session *session, const char *root, GError **error);
/* Takes over the stored run in `folder`, and loads its plan as it is now. Returns 0, or an exit status. */
int session_reopen(struct session *session);
/* Each returns the exit status. The first loads the plan and begins a run; the second goes on with
 * `recorder`. */
int session_start(struct session *session);
int session_carry_out(struct session *session);
