/* The stage that carries out a node's checks, in order. All run, so that a repair hears of every failure. */
#include "runner/engine/attempt.h"

#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "verify/check.h"

#include <errno.h>
#include <string.h>

struct checking {
    struct attempt *attempt;
    int index;
    struct ready_check ready;
    struct launch launch;
    struct log *log;
    GBytes *file;
    struct observation seen;
    struct verdict verdict;
};

static void next_check(struct checking *checking);

static void conclude_check(void *data) {
    struct checking *checking = data;
    struct attempt *attempt = checking->attempt;
    const struct verdict *verdict = &checking->verdict;
    g_autofree char *message = verdict->message ? g_utf8_make_valid(verdict->message, -1) : NULL;
    attempt_record(attempt,
                   &(struct event){.type = EVENT_CHECK_FINISHED,
                                   .number = checking->index + 1,
                                   .name = checking->ready.name,
                                   .kind = check_kind_name(checking->ready.check->kind),
                                   .status = status_names[verdict->clause ? STATUS_FAILED : STATUS_PASSED],
                                   .clause = verdict->clause,
                                   .text = message,
                                   .output = verdict->evidence,
                                   .digest = *verdict->digest.hex ? verdict->digest.hex : NULL});
    /* The first failure stands, so a program that a failed build never made is not the plan's fault. */
    if (g_strcmp0(verdict->clause, CLAUSE_BROKEN) == 0)
        attempt_fail(attempt, ERROR_CHECK_BROKEN, "the check `%s` is broken: %s", checking->ready.name,
                     message);
    else if (verdict->clause)
        attempt_fail(attempt, ERROR_VERIFY_FAILED, "the check `%s` failed: %s", checking->ready.name,
                     message);
    verdict_clear(&checking->verdict);
    ready_check_clear(&checking->ready);
    g_clear_pointer(&checking->file, g_bytes_unref);
    checking->index++;
    next_check(checking);
}

static void judge(void *data) {
    struct checking *checking = data;
    if (!checking->verdict.clause)
        checking->verdict = check_judge(&checking->ready, &checking->seen);
}

static void read_and_judge(void *data) {
    struct checking *checking = data;
    g_autofree char *path = g_canonicalize_filename(checking->ready.file, checking->attempt->dir);
    checking->file = files_map(path);
    if (checking->file) {
        checking->seen.text.bytes = g_bytes_get_data(checking->file, &checking->seen.text.size);
        checking->seen.text.mapped = true;
    } else {
        checking->seen.mishap = errno == ENODEV ? "not a regular file" : g_strerror(errno);
    }
    judge(checking);
}

static void on_output(void *data, G_GNUC_UNUSED enum stream stream, const char *bytes, size_t size) {
    struct checking *checking = data;
    attempt_write_log(checking->attempt, checking->log, bytes, size);
}

/* A check that was cut short says nothing, and the checks after it cannot pass for it. */
static void abort_checks(struct checking *checking) {
    struct attempt *attempt = checking->attempt;
    ready_check_clear(&checking->ready);
    attempt->code = ERROR_NONE;
    attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
    attempt_next(attempt);
}

static void on_end(void *data, const struct process_result *result) {
    struct checking *checking = data;
    struct attempt *attempt = checking->attempt;
    attempt->process = NULL;
    checking->seen.text = attempt_finish_log(attempt, checking->log).raw;
    checking->seen.exit = result->exit;
    if (result->signal || result->ending != ENDED_BY_ITSELF)
        checking->seen.mishap = arena_take(attempt->arena, process_describe(result, &checking->launch));
    if (result->ending == ENDED_BY_STOP || attempt->code == ERROR_ABORTED)
        abort_checks(checking);
    else
        workers_run(judge, conclude_check, checking);
}

static bool start_command(struct checking *checking, const struct check *check, GError **error) {
    struct attempt *attempt = checking->attempt;
    g_autofree char *suffix = g_strdup_printf("check%d", checking->index + 1);
    g_autoptr(Invocation) invocation = attempt_invocation(attempt, &check->run, error);
    checking->log = attempt_log(attempt, suffix);
    checking->launch = (struct launch){.invocation = invocation,
                                       .merge_streams = true,
                                       .output_matters = check->matches || check->not_matches,
                                       .timeout = check->timeout,
                                       .on_output = on_output,
                                       .on_end = on_end,
                                       .data = checking};
    attempt->process = invocation ? process_start(attempt->run->supervisor, &checking->launch, error) : NULL;
    return attempt->process;
}

static void next_check(struct checking *checking) {
    struct attempt *attempt = checking->attempt;
    if (checking->index == attempt->node->verify.count) {
        attempt_next(attempt);
        return;
    }
    if (attempt->run->halt_reason) {
        abort_checks(checking);
        return;
    }
    const struct check *check = &attempt->node->verify.items[checking->index];
    g_autoptr(GError) error = NULL;
    checking->seen = (struct observation){.mask = attempt->run->recorder->mask};
    if (!check_prepare(check, &attempt->scope, &checking->ready, &error) ||
        (check->kind == CHECK_RUN && !start_command(checking, check, &error))) {
        checking->verdict = (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(error->message)};
        workers_run(judge, conclude_check, checking);
    } else if (check->kind == CHECK_FILE) {
        workers_run(read_and_judge, conclude_check, checking);
    } else if (check->kind != CHECK_RUN) {
        checking->seen.text = attempt->output;
        workers_run(judge, conclude_check, checking);
    }
}

bool attempt_has_checks(const struct attempt *attempt) {
    return attempt->node->verify.count > 0;
}

void stage_verify(struct attempt *attempt) {
    struct checking *checking = ARENA_NEW(attempt->arena, struct checking, 1);
    checking->attempt = attempt;
    next_check(checking);
}
