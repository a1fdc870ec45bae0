#include "spec/event/outcome.h"

#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <string.h>

const char *const status_names[] = {"pending", "running",   "passed",  "failed",
                                    "skipped", "cancelled", "waiting", NULL};

const char *const error_names[] = {
    "",
    "EXIT_NONZERO",
    "SPAWN_FAILED",
    "TIMEOUT",
    "ABORTED",
    "AGENT_ERROR",
    "VERIFY_FAILED",
    "ROLE_CONTRACT_VIOLATION",
    "CHECK_BROKEN",
    "CHECK_VACUOUS",
    "CONFLICT",
    "POLICY_DENIED",
    "BUDGET_EXCEEDED",
    NULL,
};

const char *const stop_names[] = {
    "", "ok", "no_judgement", "not_governed", "no_progress", "max_attempts", "budget", NULL,
};

const char *const provider_fault_names[] = {"",     "rate_limit", "overload", "unreachable", "lost",
                                            "auth", "quota",      "down",     NULL};

const char *const work_ending_names[] = {"", "unanswered", "serving", NULL};

const char *const attempt_kind_names[] = {"",         "retry", "repair", "revision", "rerun",
                                          "baseline", "cache", "merge",  NULL};

const char *const reset_kind_names[] = {"afresh", "continue", "verify", "revise", "rerun", NULL};

const char *const occasion_names[] = {"", "baseline", "recheck", "setup", "bisect", NULL};

const char *const standing_names[] = {"ready", "throttled", "tripped", "stopped", NULL};

const char *const node_reason_names[] = {
    "",         "blocked",  "condition", "on_call",     "unrecorded", "empty_matrix",
    "left_out", "expanded", "sent_back", "undelivered", "clean_up",   NULL,
};

bool error_is_crash(enum error_code code) {
    return code == ERROR_EXIT_NONZERO || code == ERROR_SPAWN_FAILED || code == ERROR_TIMEOUT ||
           code == ERROR_AGENT_ERROR;
}

bool provider_fault_is_lasting(enum provider_fault fault) {
    return fault >= PROVIDER_AUTH;
}

const char *provider_fault_phrase(enum provider_fault fault) {
    static const char *const phrases[] = {
        [PROVIDER_NONE] = "",
        [PROVIDER_RATE_LIMIT] = "its provider's rate limit was hit",
        [PROVIDER_OVERLOAD] = "its provider is overloaded or failing",
        [PROVIDER_UNREACHABLE] = "its provider cannot be reached",
        [PROVIDER_LOST] = "the attempt was lost",
        [PROVIDER_AUTH] = "its key is missing or was refused",
        [PROVIDER_QUOTA] = "its quota is spent",
        [PROVIDER_DOWN] = "it keeps failing",
    };
    return phrases[fault];
}

char *problem_message(struct problem problem) {
    const char *hint = problem.message ? strstr(problem.message, HINT) : NULL;
    return hint ? g_strndup(problem.message, (size_t)(hint - problem.message))
                : g_strdup(problem.message ?: "");
}

bool clause_is_of_tests(const char *clause) {
    return text_index((const char *[]){CLAUSE_TESTS_ORIGINAL, CLAUSE_TESTS_FAILED, CLAUSE_TESTS_MISSING,
                                       CLAUSE_TESTS_UNREPORTED, CLAUSE_TESTS_IDLE, NULL},
                      clause) >= 0;
}
