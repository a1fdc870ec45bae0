/* outcome.h: the public words for how things end. Each list of names is in its enum's order and ends in NULL.
 */
#pragma once

enum status {
    STATUS_PENDING,
    STATUS_RUNNING,
    STATUS_PASSED,
    STATUS_FAILED,
    STATUS_SKIPPED,
    STATUS_CANCELLED
};
extern const char *const status_names[];

enum error_code {
    ERROR_NONE,
    ERROR_EXIT_NONZERO,
    ERROR_SPAWN_FAILED,
    ERROR_TIMEOUT,
    ERROR_ABORTED,
    ERROR_AGENT_ERROR,
    ERROR_VERIFY_FAILED,
    ERROR_ROLE_CONTRACT_VIOLATION,
    ERROR_CHECK_BROKEN,
    ERROR_CHECK_VACUOUS,
    ERROR_CONFLICT,
    ERROR_POLICY_DENIED,
};
extern const char *const error_names[];

enum stop_reason {
    STOP_NOT_YET,
    STOP_OK,
    STOP_NO_JUDGEMENT,
    STOP_NOT_GOVERNED,
    STOP_NO_PROGRESS,
    STOP_MAX_ATTEMPTS,
    STOP_BUDGET,
};
extern const char *const stop_names[];

/* The `reason` of work that ended by itself, yet gave no answer or a cut-off one. */
#define ENDING_UNANSWERED "unanswered"
/* And of a command that left a process running, such as a server. */
#define ENDING_SERVING "serving"

/* The `kind` of an attempt that is not a node's first. */
#define ATTEMPT_RETRY "retry"
#define ATTEMPT_REPAIR "repair"

/* The `kind` of a node_reset: whether the node's attempts so far still count. */
#define RESET_AFRESH "afresh"
#define RESET_CONTINUE "continue"
#define RESET_VERIFY "verify" /* they do, and the last one's checks are to run again */

/* The `clause` of a check that gave no answer about the work: it was killed, or could not be carried out. */
#define CLAUSE_ENDING "ending"
#define CLAUSE_BROKEN "broken"

/* The `reason` of a check that was not run to judge the attempt's work. */
#define OCCASION_BASELINE "baseline" /* also that of an attempt which passed there */
#define OCCASION_RECHECK "recheck"
#define OCCASION_SETUP "setup"
