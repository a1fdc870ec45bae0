/* outcome.h: the public words for how things end. Each list of names is in its enum's order and ends in NULL.
 * A value that goes without saying has the name "", and events and reports leave it out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* NULL for a value that is left out. */
static inline const char *name_or_null(const char *const *names, unsigned value) {
    return *names[value] ? names[value] : NULL;
}

enum status {
    STATUS_PENDING,
    STATUS_RUNNING,
    STATUS_PASSED,
    STATUS_FAILED,
    STATUS_SKIPPED,
    STATUS_CANCELLED,
    STATUS_WAITING, /* for a person */
    STATUSES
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

enum work_ending {
    ENDING_NONE,
    ENDING_UNANSWERED, /* it ended by itself, yet gave no answer or a cut-off one */
    ENDING_SERVING,    /* it left a process running, such as a server */
};
extern const char *const work_ending_names[];

enum attempt_kind {
    ATTEMPT_FIRST,
    ATTEMPT_RETRY,
    ATTEMPT_REPAIR,
    ATTEMPT_REVISION, /* a reviewer sent its work back */
    ATTEMPT_RERUN,    /* or work that it rests on */
    ATTEMPT_BASELINE, /* the checks alone, as attempt 0 */
    ATTEMPT_CACHE,    /* a cached result in place of the work */
    ATTEMPT_MERGE,    /* its change conflicted, and is made again on a newer base */
};
extern const char *const attempt_kind_names[];

/* Whether a node's attempts so far still count. */
enum reset_kind {
    RESET_AFRESH,
    RESET_CONTINUE,
    RESET_VERIFY, /* they do, and the last one's checks are to run again */
    RESET_REVISE, /* they do, and a new round begins, with a reviewer's findings */
    RESET_RERUN,  /* or from nothing */
};
extern const char *const reset_kind_names[];

/* Why a check was run. Only the first judges the attempt's work. */
enum occasion { OCCASION_VERIFY, OCCASION_BASELINE, OCCASION_RECHECK, OCCASION_SETUP, OCCASION_BISECT };
extern const char *const occasion_names[];

/* An agent's, from best to worst. */
enum standing { STANDING_READY, STANDING_THROTTLED, STANDING_TRIPPED, STANDING_STOPPED };
extern const char *const standing_names[];

/* Why a node did no work, or why its end is not the last word. A hidden one counts as passed, and is in no
 * report. */
enum node_reason {
    REASON_NONE,
    SKIP_BLOCKED,
    SKIP_CONDITION,
    SKIP_ON_CALL,        /* a `review` check's reviewer, until there is work to review */
    SKIP_UNRECORDED,     /* in a replay: the archive holds no work of it */
    PASSED_EMPTY_MATRIX, /* the matrix that it stood for turned out to have no cells */
    HIDDEN_LEFT_OUT,     /* by --only or --from */
    HIDDEN_EXPANDED,     /* it only stood for a matrix's cells until they were known */
    FAILED_SENT_BACK,    /* it had passed, and is to have another attempt */
    FAILED_UNDELIVERED,  /* its work stands, but its branch could not be made */
    RAN_AFTER_HALT,      /* to clean up, so a resume runs it again */
};
extern const char *const node_reason_names[];

/* The `clause` of a check that gave no answer about the work: it was killed, or could not be carried out. */
#define CLAUSE_ENDING "ending"
#define CLAUSE_BROKEN "broken"
/* And of one that was not run, because a service never became ready. */
#define CLAUSE_SERVICE "service"
/* The `clause` of a check that exited with 0, and whose tests did not really pass. */
#define CLAUSE_TESTS_ORIGINAL "original_tests"     /* it fails with the tests as they were */
#define CLAUSE_TESTS_FAILED "failed_tests"         /* its runner reported a failure */
#define CLAUSE_TESTS_MISSING "missing_tests"       /* tests that ran before are gone or skipped */
#define CLAUSE_TESTS_UNREPORTED "unreported_tests" /* its runner ended without reporting */
#define CLAUSE_TESTS_IDLE "nothing_done"           /* the change made it do nothing */
bool clause_is_of_tests(const char *clause);
/* The `kind` of the check of a reviewer's answer. */
#define CHECK_KIND_VERDICT "verdict"
/* The `clause` of a violation of the fleet's policy, not of the node's own contract. */
#define CLAUSE_POLICY "policy"
/* The `kind` and `clause` of what is recorded like a check when a change does not merge. */
#define CHECK_KIND_MERGE "merge"
#define CLAUSE_CONFLICT "conflict"
#define CHECK_KIND_APPROVAL "approval"
