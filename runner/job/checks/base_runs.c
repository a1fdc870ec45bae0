#include "runner/job/checks/base_runs.h"

#include "runner/core/suspects.h"
#include "runner/job/checks/side_run.h"
#include "verify/fixed_tests.h"

#include <string.h>

/* The task may be to end a hang, so a base run is never waited for as long as a check would be. */
#define MAX_SILENCE (10 * G_TIME_SPAN_SECOND)
#define MAX_WAIT (5 * G_TIME_SPAN_MINUTE)
#define MIN_TIME_LIMIT (20 * G_TIME_SPAN_SECOND)
enum { SLOWER_AT_MOST = 10 /* than the same check after the change */ };

/* A recheck compares with what the node's checks did when it passed, whatever commands have run since. */
#define ANY_EPOCH G_MAXUINT

struct base_runs {
    GHashTable *entries; /* by key */
    guint epoch;
};

struct entry {
    struct base_result result;
    bool is_known;
    struct bases *runner; /* whose run will make it known, or NULL */
};

struct bases {
    struct execution *execution;
    struct due_checks checks;
    const GPtrArray *suspects;
    struct entry **entries; /* for each check; NULL where none has been asked for */

    struct side_run *run; /* while its own goes on */
    bool is_alone;
    GSList *waiters; /* of struct bases */
    guint timer;
    gint64 awaited_since;

    struct wish {
        const GPtrArray *wanted; /* NULL for each check that may run tests, if it can be had by the way */
        const struct change *extra;
        bool is_repeat;
    } wish;
    bases_done *then;
    void *data;
};

static void entry_free(void *data) {
    struct entry *entry = data;
    g_clear_pointer(&entry->result.results, results_unref);
    g_free(entry);
}

struct base_runs *base_runs_new(void) {
    struct base_runs runs = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free), 0};
    return g_memdup2(&runs, sizeof runs);
}

void base_runs_free(struct base_runs *runs) {
    g_hash_table_unref(runs->entries);
    g_free(runs);
}

void base_runs_outdate(struct base_runs *runs) {
    runs->epoch++;
}

static void describe_command(struct execution *execution, const struct check *check, GString *key) {
    static const char *const own_variables[] = {"FLEETRUN_NODE=", "FLEETRUN_ATTEMPT=", "FLEETRUN_TRIAL="};
    g_autoptr(Invocation) invocation = series_invoke(execution, check, VERBOSITY_COUNTS, NULL);
    for (guint i = 0; invocation && i < invocation->argv->len + invocation->env->len; i++) {
        guint words = invocation->argv->len;
        const char *text = i < words ? invocation->argv->pdata[i] : invocation->env->pdata[i - words];
        bool counts = text;
        for (size_t j = 0; counts && i >= words && j < G_N_ELEMENTS(own_variables); j++)
            counts = !g_str_has_prefix(text, own_variables[j]);
        if (counts)
            g_string_append_len(key, text, (gssize)strlen(text) + 1);
    }
    g_string_append_printf(key, "%s\n%s\n%s\n", check->results ?: "", check->matches ?: "",
                           check->not_matches ?: "");
}

/* The same for a change whether it has landed or not, and in any order. */
static struct digest describe_tree(GPtrArray *changes, guint epoch) {
    g_autoptr(GString) text = g_string_new(NULL);
    guint64 sum = 0;
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        guint64 bits = change->edits.count ? (guint64)change->seq : 0;
        for (int round = 0; round < 3; round++)
            bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15U;
        sum += bits;
        for (const struct edit *edit = change->edits.items;
             !change->seq && edit < change->edits.items + change->edits.count; edit++)
            g_string_append_printf(text, "%o %s %s\n", edit->after.mode, edit->after.digest.hex, edit->path);
    }
    g_string_append_printf(text, "%u %lx", epoch, sum);
    return digest_of(text->str, text->len);
}

static struct entry *find_entry(struct execution *execution, const struct check *check, struct digest tree,
                                bool is_repeat) {
    GHashTable *entries = execution->host->base_runs->entries;
    g_autoptr(GString) key = g_string_new(tree.hex);
    g_string_append_c(key, is_repeat ? 'r' : 'f');
    describe_command(execution, check, key);
    if (execution->node->setup.count)
        describe_command(execution, execution->node->setup.items, key);
    struct digest digest = digest_of(key->str, key->len);
    if (!g_hash_table_contains(entries, digest.hex))
        g_hash_table_insert(entries, g_strdup(digest.hex), g_new0(struct entry, 1));
    return g_hash_table_lookup(entries, digest.hex);
}

static void fill(struct entry *entry, const struct check_outcome *outcome, bool was_alone) {
    entry->is_known = true;
    entry->result =
        (struct base_result){.results = outcome->results ? results_ref(outcome->results) : NULL,
                             .passed = !outcome->verdict.clause,
                             .succeeded = outcome->succeeded,
                             .was_idle = outcome->idle_goal && make_goal_is_action(outcome->idle_goal),
                             .was_cut = !g_strcmp0(outcome->verdict.clause, CLAUSE_ENDING),
                             .was_alone = was_alone,
                             .failure = outcome->verdict.digest};
}

static void keep_for(struct execution *execution, const GPtrArray *outcomes, struct digest tree) {
    for (guint i = 0; i < outcomes->len; i++) {
        const struct check_outcome *outcome = outcomes->pdata[i];
        struct entry *entry = outcome->due->check->kind == CHECK_RUN && !outcome->is_sketchy
                                  ? find_entry(execution, outcome->due->check, tree, false)
                                  : NULL;
        if (entry && !entry->is_known && !entry->runner)
            fill(entry, outcome, false);
    }
}

void base_runs_keep(struct execution *execution, const GPtrArray *outcomes) {
    const struct job *job = execution->job;
    g_autoptr(GPtrArray) changes = suspects_among(execution->host->recorder->state, job);
    bool adds_own = job->attempt->change && job_is_attempt(job);
    if (adds_own)
        g_ptr_array_add(changes, job->attempt->change);
    keep_for(execution, outcomes, describe_tree(changes, execution->host->base_runs->epoch));
    if (adds_own)
        keep_for(execution, outcomes, describe_tree(changes, ANY_EPOCH));
}

struct bases *bases_new(struct execution *execution, struct due_checks checks, const GPtrArray *suspects) {
    struct bases bases = {.execution = execution,
                          .checks = checks,
                          .suspects = suspects,
                          .entries = ARENA_NEW(execution->arena, struct entry *, (size_t)checks.count)};
    return arena_copy(execution->arena, &bases, sizeof bases);
}

const struct base_result *bases_get(const struct bases *bases, const struct due_check *due) {
    const struct entry *entry = bases ? bases->entries[due - bases->checks.items] : NULL;
    return entry && entry->is_known ? &entry->result : NULL;
}

static void go_on(struct bases *bases);

static void end_run(void *data) {
    struct bases *bases = data;
    for (int i = 0; i < bases->checks.count; i++) {
        struct entry *entry = bases->entries[i];
        const struct check_outcome *outcome = outcome_find(bases->run->outcomes, &bases->checks.items[i]);
        if (!entry || entry->runner != bases)
            continue;
        entry->runner = NULL;
        if (outcome)
            fill(entry, outcome, bases->is_alone);
    }
    if (bases->run->problem.code)
        bases->wish.wanted = NULL;
    bases->run = NULL;
    g_clear_handle_id(&bases->timer, g_source_remove);
    /* Any of them may end its job, this one's too. */
    g_autoptr(GSList) waiters = g_steal_pointer(&bases->waiters);
    for (const GSList *each = waiters; each; each = each->next)
        go_on(each->data);
}

static gboolean test_patience(void *data) {
    struct bases *bases = data;
    gint64 now = g_get_monotonic_time();
    if (now > side_run_last_heard(bases->run) + MAX_SILENCE || now > bases->awaited_since + MAX_WAIT)
        side_run_stop(bases->run);
    return G_SOURCE_CONTINUE;
}

static void wait_for(struct bases *bases, struct bases *runner) {
    runner->waiters = g_slist_prepend(runner->waiters, bases);
    if (runner->is_alone || runner->timer)
        return;
    runner->awaited_since = g_get_monotonic_time();
    runner->timer = g_timeout_add_seconds(1, test_patience, runner);
}

/* Sorts the changes of the base tree into a request, and returns what stands for that tree. */
static struct digest lay_out(const struct bases *bases, const struct change *extra,
                             struct side_request *request) {
    const struct job *job = bases->execution->job;
    g_autoptr(GPtrArray) changes = suspects_among(bases->execution->host->recorder->state, job);
    request->absent = job->probe.absent ? g_ptr_array_copy(job->probe.absent, NULL, NULL) : g_ptr_array_new();
    g_autoptr(GHashTable) suspected = g_hash_table_new(NULL, NULL);
    for (guint i = 0; bases->suspects && i < bases->suspects->len; i++)
        g_hash_table_add(suspected, bases->suspects->pdata[i]);
    guint count = 0;
    for (guint i = 0; i < changes->len; i++)
        if (g_hash_table_contains(suspected, changes->pdata[i]))
            g_ptr_array_add(request->absent, changes->pdata[i]);
        else
            changes->pdata[count++] = changes->pdata[i];
    g_ptr_array_set_size(changes, (int)count);
    g_ptr_array_sort(request->absent, changes_compare);
    if (bases->suspects && job->node->prompt && job_is_attempt(job) && job->attempt->change &&
        !g_hash_table_contains(suspected, job->attempt->change))
        g_ptr_array_add(changes, job->attempt->change);
    if (extra)
        g_ptr_array_add(changes, (void *)extra);
    request->layers = g_ptr_array_ref(changes);
    return describe_tree(changes, job->kind == JOB_RECHECK && !bases->wish.is_repeat
                                      ? ANY_EPOCH
                                      : bases->execution->host->base_runs->epoch);
}

/* Takes on what is wished for, and neither known nor under way. */
static void claim(struct bases *bases) {
    const GPtrArray *wanted = bases->wish.wanted;
    struct side_request request = {.series = {.label = "base",
                                              .verbosity = VERBOSITY_NAMES,
                                              .is_before_work = true,
                                              .done = end_run,
                                              .data = bases}};
    struct digest tree = lay_out(bases, bases->wish.extra, &request);
    struct due_check *commands =
        ARENA_NEW(bases->execution->arena, struct due_check, (size_t)bases->checks.count);
    for (int i = 0, count = 0; i < bases->checks.count; i++) {
        const struct due_check *due = &bases->checks.items[i];
        const struct check_outcome *outcome = outcome_find(wanted, due);
        if (!check_may_run_tests(due->check, due->words))
            continue;
        commands[count++] = *due; /* an earlier one may build what a later one runs */
        if (wanted && !outcome)
            continue;
        struct entry **entry = &bases->entries[i];
        *entry = *entry ?: find_entry(bases->execution, due->check, tree, bases->wish.is_repeat);
        if ((*entry)->is_known || (*entry)->runner)
            continue;
        (*entry)->runner = bases;
        request.series.checks = (struct due_checks){commands, count};
    }
    for (guint i = 0; wanted && i < wanted->len; i++)
        request.series.time_limit =
            MAX(MAX(request.series.time_limit, MIN_TIME_LIMIT),
                SLOWER_AT_MOST * ((const struct check_outcome *)wanted->pdata[i])->duration);
    bases->is_alone = wanted;
    if (request.series.checks.count) {
        bases->run = side_run_start(bases->execution, request);
    } else {
        g_ptr_array_unref(request.layers);
        g_ptr_array_unref(request.absent);
    }
}

/* Another job's run may be given up, and is then this one's to make. */
static void go_on(struct bases *bases) {
    if (bases->wish.wanted && !bases->run && !bases->execution->stop_reason)
        claim(bases);
    for (int i = 0; i < bases->checks.count; i++) {
        if (bases->entries[i] && bases->entries[i]->runner) {
            wait_for(bases, bases->entries[i]->runner);
            return;
        }
    }
    bases->wish = (struct wish){0};
    bases->then(bases->data);
}

void bases_start(struct bases *bases) {
    claim(bases);
}

void bases_await(struct bases *bases, bases_done *then, void *data) {
    bases->then = then;
    bases->data = data;
    go_on(bases);
}

void bases_obtain(struct bases *bases, const GPtrArray *wanted, bases_done *then, void *data) {
    bases->wish.wanted = wanted;
    bases_await(bases, then, data);
}

void bases_repeat(struct bases *bases, const GPtrArray *wanted, const struct change *extra, bases_done *then,
                  void *data) {
    for (guint i = 0; i < wanted->len; i++)
        bases->entries[((const struct check_outcome *)wanted->pdata[i])->due - bases->checks.items] = NULL;
    bases->wish = (struct wish){wanted, extra, true};
    bases_await(bases, then, data);
}

void bases_close(struct bases *bases, bases_done *then, void *data) {
    for (int i = 0; i < bases->checks.count; i++)
        bases->entries[i] =
            bases->entries[i] && bases->entries[i]->runner == bases ? bases->entries[i] : NULL;
    if (bases->run)
        side_run_stop(bases->run);
    bases_await(bases, then, data);
}
