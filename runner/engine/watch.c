#include "runner/engine/watch.h"

#include "runner/engine/prompt.h"
#include "runner/store/files.h"
#include "spec/text/text.h"
#include "spec/trace/call.h"
#include "verify/budget.h"
#include "verify/contract.h"
#include "verify/policy.h"

#include <string.h>

enum { EVENT_TEXT_HALF = 32 << 10, LOG_POLL_MILLISECONDS = 25 };

struct watch {
    struct attempt *attempt;
    struct agent_stream *stream;
    struct contract *contract;
    bool spent;       /* since the last commit */
    bool turned_away; /* for good, by its provider */
    guint poll;
};

static void stop_agent(const struct watch *watch) {
    if (watch->attempt->process)
        process_stop(watch->attempt->process, 0);
}

static void hold_to_rules(struct watch *watch, const struct event *event) {
    struct attempt *attempt = watch->attempt;
    const struct breach *breach = contract_observe(watch->contract, event);
    /* An agent that reads through its shell starts a program even for that. */
    bool is_shell =
        event->type == EVENT_TOOL_CALL && !attempt->code &&
        (tool_named(event->tool_call.tool) == TOOL_SHELL || json_text(event->tool_call.input, "command"));
    g_autofree char *denied = is_shell ? policy_denies_script(&attempt->run->plan->fleet.policy,
                                                              call_argument(event->tool_call.input) ?: "")
                                       : NULL;
    g_autofree char *overrun =
        event->type == EVENT_USAGE && !attempt->code ? budget_overrun(attempt->state) : NULL;
    if (breach || denied || overrun)
        stop_agent(watch);
    g_autoptr(json_t) causes = denied ? json_pack("[I]", (json_int_t)event->seq) : NULL;
    if (breach)
        attempt_violate(attempt, breach->clause, breach->message, breach->causes);
    else if (denied)
        attempt_violate(attempt, CLAUSE_POLICY, denied, causes);
    else if (overrun)
        attempt_fail(attempt, ERROR_BUDGET_EXCEEDED, "%s", overrun);
}

/* The log keeps a long text whole; the journal keeps its ends, and a sum to compare it by. */
void watch_hear(void *data, struct event *event) {
    struct watch *watch = data;
    G_GNUC_UNUSED g_autoptr(Arena) masked =
        event_mask(event, watch->attempt->run->recorder->mask); /* before a cut splits a secret */
    watch->spent |= event->type == EVENT_USAGE;
    G_GNUC_UNUSED g_autoptr(Arena) shortened = event_shorten(event, EVENT_TEXT_HALF);
    attempt_record(watch->attempt, event);
    hold_to_rules(watch, event);
    if (event->type != EVENT_PROVIDER_FAULT)
        return;
    staffing_note_fault(watch->attempt->run->staffing, &watch->attempt->post, event);
    watch->turned_away |= provider_fault_is_lasting(event->provider_fault.cause);
    if (watch->turned_away)
        stop_agent(watch);
}

struct watch *watch_new(struct attempt *attempt) {
    struct watch *watch = ARENA_NEW(attempt->arena, struct watch, 1);
    const struct role *role = attempt->node->role;
    watch->attempt = attempt;
    if (attempt->post.assignment)
        watch->stream =
            arena_adopt(attempt->arena, stream_new(attempt->post.assignment, role, watch_hear, watch),
                        (GDestroyNotify)stream_free);
    watch->contract = arena_adopt(attempt->arena, contract_new(role), (GDestroyNotify)contract_free);
    return watch;
}

static void save_spending(struct watch *watch) {
    if (watch->spent)
        recorder_commit(watch->attempt->run->recorder, NULL); /* a failure is reported from the loop */
    watch->spent = false;
}

static gboolean poll_log(void *data) {
    struct watch *watch = data;
    stream_poll(watch->stream);
    save_spending(watch);
    return G_SOURCE_CONTINUE;
}

/* An agent is on record, with what it is told, before it can cost anything. */
static const char *save_input(struct attempt *attempt, const char *prompt, const char *input) {
    const char *kept =
        arena_take(attempt->arena, store_attempt_file(attempt->run->folder, "prompts", attempt->node->id,
                                                      attempt->state->index, "md"));
    const char *given =
        input ? arena_take(attempt->arena,
                           g_build_filename(workspace_temporary(attempt->workspace), ".fleetrun-input", NULL))
              : kept;
    GError *fault = NULL;
    if (files_replace(kept, prompt, strlen(prompt), &fault) &&
        (!input || files_write(given, input, strlen(input), &fault)) &&
        recorder_commit(attempt->run->recorder, &fault))
        return given;
    attempt_fault(attempt, fault);
    return NULL;
}

static bool has_key(struct attempt *attempt, const struct invocation *invocation) {
    const char *name = attempt->post.assignment->agent->key_env,
               *key = name ? invocation_get(invocation, name) : "none needed";
    if (key && *key)
        return true;
    g_autofree char *why = g_strdup_printf("%s is not set", name);
    staffing_note_fault(attempt->run->staffing, &attempt->post,
                        &(struct event){.provider_fault = {.cause = PROVIDER_AUTH, .text = why}});
    attempt_fail(attempt, ERROR_AGENT_ERROR, "it has no key: %s", why);
    attempt->cause = PROVIDER_AUTH;
    return false;
}

bool watch_start(struct watch *watch, struct launch *launch, GError **error) {
    struct attempt *attempt = watch->attempt;
    const struct run *run = attempt->run;
    g_autofree char *prompt =
        prompt_compose(&attempt->scope, run->state, &attempt->dossier, run->recorder->mask, error);
    g_autoptr(Invocation) invocation = prompt ? attempt_agent_invocation(attempt, error) : NULL;
    if (!invocation || !has_key(attempt, invocation))
        return false;
    g_autofree char *dir = workspace_path(attempt->workspace, attempt->dir);
    g_autoptr(GPtrArray) writable = g_ptr_array_new_null_terminated(1, g_free, true);
    struct briefing briefing = {prompt,
                                dir,
                                workspace_temporary(attempt->workspace),
                                !run->project->no_landlock,
                                attempt->post.budget,
                                run->plan->fleet.policy.deny_programs};
    struct startup startup = {invocation, NULL, writable};
    bool prepared = stream_prepare(watch->stream, &briefing, &startup, error);
    g_autofree char *input = startup.input;
    launch->invocation = invocation;
    launch->input = prepared ? save_input(attempt, prompt, input) : NULL;
    if (!launch->input ||
        !attempt_start_process(attempt, launch, (const char *const *)writable->pdata, error))
        return false;
    if (stream_has_log(watch->stream))
        watch->poll = g_timeout_add(LOG_POLL_MILLISECONDS, poll_log, watch);
    return true;
}

void watch_feed(struct watch *watch, enum stream stream, const char *bytes, size_t size) {
    stream_feed(watch->stream, stream == STREAM_OUT ? CHANNEL_OUT : CHANNEL_ERR, bytes, size);
    save_spending(watch);
}

const char *watch_finish(struct watch *watch, const struct process_result *result, enum work_ending *ending) {
    struct attempt *attempt = watch->attempt;
    g_clear_handle_id(&watch->poll, g_source_remove);
    stream_poll(watch->stream);
    struct stream_result said = stream_finish(watch->stream);
    bool by_itself = result->ending == ENDED_BY_ITSELF,
         exited_well = by_itself && !result->exit && !result->signal;
    if (attempt->code) {
        /* What stopped it is the reason. */
    } else if (said.provider && (watch->turned_away || (by_itself && (said.fault || !exited_well)))) {
        attempt_fail(attempt, ERROR_AGENT_ERROR, "%s: %s", provider_fault_phrase(said.provider),
                     said.provider_message ?: "");
        attempt->cause = said.provider;
    } else if (said.fault && (exited_well || (by_itself && !result->signal && !said.vague))) {
        attempt_fail(attempt, ERROR_AGENT_ERROR, "%s", said.fault);
        *ending = said.cut_off ? ENDING_UNANSWERED : ENDING_NONE;
    }
    return stream_has_events(watch->stream) ? said.answer ?: "" : NULL;
}
