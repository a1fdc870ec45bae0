/* outcome.h: the public words for how things end. Each list of names is in its enum's order and ends in NULL.
 */
#pragma once

#include <stdbool.h>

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
    ERROR_BUDGET_EXCEEDED,
};
extern const char *const error_names[];
/* The command or agent did not get as far as being judged. */
bool error_is_crash(enum error_code code);

/* What can go wrong with an agent through no fault of its work. */
enum provider_fault {
    PROVIDER_NONE,
    PROVIDER_RATE_LIMIT,
    PROVIDER_OVERLOAD,
    PROVIDER_UNREACHABLE,
    PROVIDER_LOST, /* by its launcher */
    PROVIDER_AUTH,
    PROVIDER_QUOTA,
    PROVIDER_DOWN
};
extern const char *const provider_fault_names[];
/* Waiting will not mend it. */
bool provider_fault_is_lasting(enum provider_fault fault);
const char *provider_fault_phrase(enum provider_fault fault);

struct problem {
    enum error_code code;
    const char *message;
    enum provider_fault cause;
};
/* Its message, less any hint in it. The caller frees it. */
char *problem_message(struct problem problem);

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
#define ATTEMPT_REVISION "revision" /* a reviewer sent its work back */
#define ATTEMPT_RERUN "rerun"       /* or work that it rests on */
#define ATTEMPT_BASELINE "baseline" /* the checks alone, as attempt 0 */

/* The `kind` of a node_reset: whether the node's attempts so far still count. */
#define RESET_AFRESH "afresh"
#define RESET_CONTINUE "continue"
#define RESET_VERIFY "verify" /* they do, and the last one's checks are to run again */

/* With these they do too, but a new round begins: with a reviewer's findings, or from nothing. */
#define RESET_REVISE "revise"
#define RESET_RERUN "rerun"
/* The `reason` of the reset of the reviewer that began it. */
#define RESET_FOR_REVISION "revision"

/* The `clause` of a check that gave no answer about the work: it was killed, or could not be carried out. */
#define CLAUSE_ENDING "ending"
#define CLAUSE_BROKEN "broken"
/* The `kind` of the check of a reviewer's answer. */
#define CHECK_KIND_VERDICT "verdict"
/* The `clause` of a violation of the fleet's policy, not of the node's own contract. */
#define CLAUSE_POLICY "policy"

/* The `reason` of a check that was not run to judge the attempt's work. */
#define OCCASION_BASELINE "baseline" /* also that of an attempt which passed there */
#define OCCASION_RECHECK "recheck"
#define OCCASION_SETUP "setup"
#define OCCASION_BISECT "bisect"

/* The `status` of an agent_standing. */
#define STANDING_READY "ready"
#define STANDING_THROTTLED "throttled"
#define STANDING_TRIPPED "tripped"
#define STANDING_STOPPED "stopped"

#define ATTEMPT_CACHE "cache" /* a cached result in place of the work */

/* The `reason` of a skipped node. */
#define SKIP_BLOCKED "blocked"
#define SKIP_CONDITION "condition"
#define SKIP_ON_CALL "on_call"       /* a `review` check's reviewer, until there is work to review */
#define SKIP_UNRECORDED "unrecorded" /* in a replay: the archive holds no work of it */
/* And of one that passed because the matrix that it stood for turned out to have no cells. */
#define PASSED_EMPTY_MATRIX "empty_matrix"
/* The `reason` of a node that counts as passed and is in no report: --only or --from left it out, or it only
 * stood for a matrix's cells until they were known. */
#define HIDDEN_LEFT_OUT "left_out"
#define HIDDEN_EXPANDED "expanded"
