#include "tests/simulator/jobs.h"

#include "tests/simulator/plans.h"
#include "verify/check.h"

#include <string.h>

enum { MOST_TOKENS = 30000 };

static const char approval[] = "{\"approve\": true, \"findings\": []}",
                  rejection[] = "{\"approve\": false, \"findings\": [{\"text\": \"Untidy.\"}]}";

static bool goes_wrong(const struct fake_host *host) {
    return host->failure_odds && one_in(host->random, host->failure_odds);
}

static void record(const struct fake_job *fake, const struct fake_host *host, struct event event) {
    event.node = fake->job->node->id;
    event.attempt = fake->job->attempt->index;
    host->config->sink.record(host->config->sink.data, &event);
}

static void record_change(const struct fake_job *fake, const struct fake_host *host, bool has_edit) {
    g_autofree char *content = g_strdup_printf("%u", g_rand_int(host->random));
    struct edit edit = {.path = world_path(host->world, fake->job->node),
                        .after = {0100644, digest_of(content, strlen(content))}};
    g_autoptr(json_t) data = json_pack("{so so}", "files", edits_encode((struct edits){&edit, has_edit}),
                                       "builds_on", changes_encode(fake->job->layers));
    record(fake, host, (struct event){.type = EVENT_CHANGED, .changed = {"copy", data}});
}

static struct problem trouble(const struct fake_job *fake, const struct fake_host *host) {
    if (!goes_wrong(host))
        return (struct problem){0};
    if (!fake->job->assignment || one_in(host->random, 2))
        return (struct problem){ERROR_EXIT_NONZERO, "exited with 1", PROVIDER_NONE};
    return (struct problem){ERROR_AGENT_ERROR, "turned away",
                            one_in(host->random, 6) ? PROVIDER_QUOTA : PROVIDER_OVERLOAD};
}

static void work(struct fake_job *fake, const struct fake_host *host) {
    const struct node *node = fake->job->node;
    if (fake->job->assignment) {
        gint64 used = g_rand_int_range(host->random, 1, MOST_TOKENS),
               limit = fake->job->attempt->reserved.tokens ?: used;
        world_spend(host->world, host->config->plan, MIN(used, limit));
        record(fake, host, (struct event){.type = EVENT_USAGE, .usage.output_tokens = MIN(used, limit)});
        if (used > limit)
            fake->result.problem = (struct problem){ERROR_BUDGET_EXCEEDED, "over its share", PROVIDER_NONE};
    }
    if (!fake->result.problem.code)
        fake->result.problem = trouble(fake, host);
    if (job_has_workspace(fake->job))
        record_change(fake, host,
                      !node_gives_verdict(node) && !node->expansion &&
                          one_in(host->random, 4) != node->isolated);
    const char *verdict = host->failure_odds && one_in(host->random, 3) ? rejection : approval;
    const char *output = node->expansion ? plans_tasks : node_gives_verdict(node) ? verdict : plans_list;
    record(fake, host,
           (struct event){.type = EVENT_WORK_FINISHED,
                          .work_finished = {.output = output, .problem = fake->result.problem}});
}

static bool passes(const struct fake_job *fake, const struct fake_host *host, const struct check *check,
                   enum occasion occasion) {
    if (check->kind == CHECK_VERDICT)
        return !g_str_equal(fake->job->attempt->output, rejection);
    if (!check_looks_at_files(check))
        return true;
    if (occasion == OCCASION_BASELINE && !one_in(host->random, 3))
        return false;
    return !world_breaks_checks(host->world, fake->job) && (occasion != OCCASION_VERIFY || !goes_wrong(host));
}

static void run_checks(struct fake_job *fake, const struct fake_host *host, enum occasion occasion) {
    const struct job *job = fake->job;
    bool any_failed = false;
    for (int i = 0; i < job->node->verify.count; i++) {
        const struct check *check = &job->node->verify.items[i];
        if (job->kind == JOB_PROBE        ? i != job->probe.check
            : occasion == OCCASION_VERIFY ? check->kind == CHECK_REVIEW || check->kind == CHECK_APPROVAL
                                          : !check_looks_at_files(check))
            continue;
        struct event event = {.type = EVENT_CHECK_FINISHED,
                              .check_finished = {.number = i + 1,
                                                 .name = "check",
                                                 .kind = check_kind_name(check->kind),
                                                 .occasion = occasion,
                                                 .status = STATUS_PASSED}};
        if (!passes(fake, host, check, occasion)) {
            const char *way = occasion == OCCASION_VERIFY && one_in(host->random, 2) ? "one way" : "another";
            fake->result.failure = digest_of(way, strlen(way));
            event.check_finished.status = STATUS_FAILED;
            event.check_finished.clause = check->kind == CHECK_VERDICT ? CLAUSE_REJECTED : "exit";
            event.check_finished.message = way;
            event.check_finished.digest = fake->result.failure.hex;
            any_failed = true;
        }
        record(fake, host, event);
    }
    fake->passed_at_baseline = occasion == OCCASION_BASELINE && !any_failed;
    if (fake->passed_at_baseline)
        record_change(fake, host, false);
    if (any_failed && occasion != OCCASION_BASELINE)
        fake->result.problem = (struct problem){ERROR_VERIFY_FAILED, "a check failed", PROVIDER_NONE};
}

bool fake_job_step(struct fake_job *fake, const struct fake_host *host) {
    const struct job *job = fake->job;
    enum occasion occasion = job_occasion(job);
    if (host->stop_reason && !(host->spares_clean_up && job->cleans_up) && fake->step < STEP_END &&
        !fake->result.problem.code)
        fake->result.problem = (struct problem){ERROR_ABORTED, host->stop_reason, PROVIDER_NONE};
    if (fake->step == STEP_WORK && !fake->result.problem.code && job->kind == JOB_ATTEMPT &&
        occasion == OCCASION_VERIFY)
        work(fake, host);
    else if (fake->step == STEP_CHECK && !fake->result.problem.code)
        run_checks(fake, host, occasion);
    else if (fake->step == STEP_END && job_is_attempt(job))
        record(fake, host,
               (struct event){.type = EVENT_ATTEMPT_FINISHED,
                              .attempt_finished = {.agent = job->attempt->agent,
                                                   .passed_at_baseline = fake->passed_at_baseline,
                                                   .problem = fake->result.problem}});
    return fake->step++ == STEP_DONE;
}
