#include "runner/job/agent.h"

#include "runner/agents/hosts.h"
#include "runner/agents/stream.h"
#include "runner/job/invoke.h"
#include "runner/job/prompt.h"
#include "runner/sandbox/sandbox.h"
#include "runner/store/files.h"
#include "spec/text/text.h"
#include "spec/trace/call.h"
#include "verify/budget.h"
#include "verify/contract.h"
#include "verify/policy.h"

#include <string.h>

enum { EVENT_TEXT_HALF = 32 << 10, LOG_POLL_MILLISECONDS = 25 };

struct monitor {
    struct execution *execution;
    struct agent_stream *stream;
    struct contract *contract;
    bool spent;       /* since the last commit */
    bool turned_away; /* for good, by its provider */
    guint poll;
};

static void hold_to_rules(struct monitor *monitor, const struct event *event) {
    struct execution *execution = monitor->execution;
    const struct breach *breach = contract_observe(monitor->contract, event);
    /* An agent that reads through its shell starts a program even for that. */
    bool is_shell =
        event->type == EVENT_TOOL_CALL && !execution->result.problem.code &&
        (tool_named(event->tool_call.tool) == TOOL_SHELL || json_text(event->tool_call.input, "command"));
    g_autofree char *denied = is_shell ? policy_denies_script(&execution->host->plan->fleet.policy,
                                                              call_argument(event->tool_call.input) ?: "")
                                       : NULL;
    g_autofree char *overrun = event->type == EVENT_USAGE && !execution->result.problem.code
                                   ? budget_overrun(execution->job->attempt)
                                   : NULL;
    if (breach || denied || overrun)
        execution_stop_process(monitor->execution, 0);
    g_autoptr(json_t) causes = denied ? json_pack("[I]", (json_int_t)event->seq) : NULL;
    if (breach)
        execution_violate(execution, breach->clause, breach->message, breach->causes);
    else if (denied)
        execution_violate(execution, CLAUSE_POLICY, denied, causes);
    else if (overrun)
        execution_fail(execution, ERROR_BUDGET_EXCEEDED, "%s", overrun);
}

static void tell_of_fault(const struct execution *execution, const struct event *fault) {
    execution->host->listener.on_provider_fault(execution->host->listener.data, execution->job, fault);
}

/* The log keeps a long text whole; the journal keeps its ends, and a sum to compare it by. */
void monitor_hear(void *data, struct event *event) {
    struct monitor *monitor = data;
    G_GNUC_UNUSED g_autoptr(Arena) masked =
        event_mask(event, monitor->execution->host->recorder->mask); /* before a cut splits a secret */
    monitor->spent |= event->type == EVENT_USAGE;
    G_GNUC_UNUSED g_autoptr(Arena) shortened = event_shorten(event, EVENT_TEXT_HALF);
    execution_record(monitor->execution, event);
    hold_to_rules(monitor, event);
    if (event->type != EVENT_PROVIDER_FAULT)
        return;
    tell_of_fault(monitor->execution, event);
    monitor->turned_away |= provider_fault_is_lasting(event->provider_fault.cause);
    if (monitor->turned_away)
        execution_stop_process(monitor->execution, 0);
}

struct monitor *monitor_new(struct execution *execution) {
    struct monitor *monitor = ARENA_NEW(execution->arena, struct monitor, 1);
    const struct role *role = execution->node->role;
    monitor->execution = execution;
    if (execution->job->assignment)
        monitor->stream =
            arena_adopt(execution->arena, stream_new(execution->job->assignment, role, monitor_hear, monitor),
                        (GDestroyNotify)stream_free);
    monitor->contract = arena_adopt(execution->arena, contract_new(role), (GDestroyNotify)contract_free);
    return monitor;
}

static void save_spending(struct monitor *monitor) {
    if (monitor->spent)
        recorder_commit(monitor->execution->host->recorder, NULL); /* a failure is reported from the loop */
    monitor->spent = false;
}

static gboolean poll_log(void *data) {
    struct monitor *monitor = data;
    stream_poll(monitor->stream);
    save_spending(monitor);
    return G_SOURCE_CONTINUE;
}

/* An agent is on record, with what it is told, before it can cost anything. */
static const char *save_input(struct execution *execution, const char *prompt, const char *input) {
    const char *kept = execution_file(execution, "prompts", "md");
    const char *given =
        input ? arena_take(execution->arena, g_build_filename(workspace_temporary(execution->workspace),
                                                              ".fleetrun-input", NULL))
              : kept;
    GError *fault = NULL;
    if (files_replace(kept, prompt, strlen(prompt), &fault) &&
        (!input || files_write(given, input, strlen(input), &fault)) &&
        recorder_commit(execution->host->recorder, &fault))
        return given;
    execution_fault(execution, fault);
    return NULL;
}

static bool has_key(struct execution *execution, const struct invocation *invocation) {
    const char *name = execution->job->assignment->agent->key_env,
               *key = name ? invocation_get(invocation, name) : "none needed";
    if (key && *key)
        return true;
    g_autofree char *why = g_strdup_printf("%s is not set", name);
    tell_of_fault(execution, &(struct event){.provider_fault = {.cause = PROVIDER_AUTH, .text = why}});
    execution_fail(execution, ERROR_AGENT_ERROR, "it has no key: %s", why);
    execution_blame_provider(execution, PROVIDER_AUTH);
    return false;
}

static bool allow_provider(const struct execution *execution, const struct invocation *invocation,
                           GError **error) {
    g_autoptr(GArray) hosts =
        execution->proxy ? provider_hosts(execution->job->assignment, invocation) : NULL;
    for (guint i = 0; hosts && i < hosts->len; i++)
        if (!proxy_allow(execution->proxy, &g_array_index(hosts, struct host, i), error))
            return false;
    return true;
}

bool monitor_start(struct monitor *monitor, const struct prompt_context *context, struct launch *launch,
                   GError **error) {
    struct execution *execution = monitor->execution;
    const struct job_host *host = execution->host;
    g_autofree char *prompt =
        prompt_compose(&execution->scope, host->recorder->state, context, host->recorder->mask, error);
    g_autoptr(Invocation) invocation = prompt ? invoke_agent(execution, error) : NULL;
    if (!invocation || !has_key(execution, invocation) || !allow_provider(execution, invocation, error))
        return false;
    g_autofree char *dir = workspace_path(execution->workspace, execution->dir);
    g_autoptr(GPtrArray) writable = g_ptr_array_new_null_terminated(1, g_free, true);
    struct briefing briefing = {prompt,
                                dir,
                                workspace_temporary(execution->workspace),
                                host->project->sandbox->no_namespace && !host->project->sandbox->no_landlock,
                                execution->job->attempt->reserved,
                                host->plan->fleet.policy.deny_programs};
    struct startup startup = {invocation, NULL, writable};
    bool prepared = stream_prepare(monitor->stream, &briefing, &startup, error);
    g_autofree char *input = startup.input;
    launch->invocation = invocation;
    launch->input = prepared ? save_input(execution, prompt, input) : NULL;
    if (!launch->input ||
        !execution_start_process(
            execution, launch,
            (struct access){.writable = (const char *const *)writable->pdata, .is_agent = true}, error))
        return false;
    if (stream_has_log(monitor->stream))
        monitor->poll = g_timeout_add(LOG_POLL_MILLISECONDS, poll_log, monitor);
    return true;
}

void monitor_feed(struct monitor *monitor, enum stream stream, const char *bytes, size_t size) {
    stream_feed(monitor->stream, stream == STREAM_OUT ? CHANNEL_OUT : CHANNEL_ERR, bytes, size);
    save_spending(monitor);
}

const char *monitor_finish(struct monitor *monitor, const struct process_result *result,
                           enum work_ending *ending) {
    struct execution *execution = monitor->execution;
    g_clear_handle_id(&monitor->poll, g_source_remove);
    stream_poll(monitor->stream);
    struct stream_result said = stream_finish(monitor->stream);
    bool by_itself = result->ending == ENDED_BY_ITSELF,
         exited_well = by_itself && !result->exit && !result->signal;
    if (execution->result.problem.code) {
        /* What stopped it is the reason. */
    } else if (said.provider && (monitor->turned_away || (by_itself && (said.fault || !exited_well)))) {
        execution_fail(execution, ERROR_AGENT_ERROR, "%s: %s", provider_fault_phrase(said.provider),
                       said.provider_message ?: "");
        execution_blame_provider(execution, said.provider);
    } else if (said.fault && (exited_well || (by_itself && !result->signal && !said.vague))) {
        execution_fail(execution, ERROR_AGENT_ERROR, "%s", said.fault);
        *ending = said.cut_off ? ENDING_UNANSWERED : ENDING_NONE;
    }
    return stream_has_events(monitor->stream) ? said.answer ?: "" : NULL;
}
