#include "spec/trace/outcome.h"

#include <stddef.h>

const char *const status_names[] = {"pending", "running", "passed", "failed", "skipped", "cancelled", NULL};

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
    NULL,
};

const char *const stop_names[] = {
    "", "ok", "no_judgement", "not_governed", "no_progress", "max_attempts", "budget", NULL,
};
