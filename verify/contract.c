#include "verify/contract.h"

#include "spec/schema/schema.h"
#include "spec/text/hash.h"
#include "spec/text/text.h"
#include "spec/trace/call.h"

#include <string.h>

enum { MAX_CAUSES = 8 };

/* One distinct call, by tool and input. */
struct habit {
    guint64 call, result;
    gint64 edits_before;        /* the contract's `edits` when the counts below started */
    gint64 repeats, unanswered; /* with the same result, and with none so far */
    gint64 latest[MAX_CAUSES];  /* seq of its calls, as a ring */
    gint64 n_calls;
    char *label; /* set once it recurs */
};

struct contract {
    const struct role *role;
    gint64 calls;
    double tokens;
    gint64 edits; /* distinct ones: making the same edit again is no progress */
    GHashTable *habits;
    GHashTable *open_calls; /* id → habit */
    struct breach breach;
};

void contract_describe(const struct role *role, GString *prompt) {
    g_string_append_printf(prompt, "# Your role%s%s\n\n", role->name ? ": " : "", role->name ?: "");
    if (role->instructions)
        g_string_append_printf(prompt, "%s\n\n", role->instructions);
    g_string_append(
        prompt, "You are stopped, and your work is refused, the moment that you break one of these rules:\n");
    g_autofree char *tools = tools_describe(role->tools);
    if (role->tools != TOOLS_ALL)
        g_string_append_printf(prompt, "- The kinds of tool that you may use: %s.\n", tools);
    if (role->max_tool_calls)
        g_string_append_printf(prompt, "- Make at most %ld tool calls.\n", role->max_tool_calls);
    if (role->max_tokens)
        g_string_append_printf(prompt, "- Use at most %ld tokens, input and output together.\n",
                               role->max_tokens);
    g_string_append_printf(
        prompt, "- Never make the same call %ld times for the same result with no change in between.\n",
        role->max_repeats);
    for (const struct role *each = role; each; each = each->base) {
        if (each->output && !(each->base && each->base->output == each->output)) {
            json_put(g_string_append(prompt, "\nAnswer with JSON alone, valid under this schema:\n"), NULL,
                     schema_document(each->output));
            g_string_append_c(prompt, '\n');
        }
    }
    if (role->reviews)
        g_string_append(
            prompt,
            "\nAnswer with one JSON object and nothing else, in this form:\n"
            "{\"approve\": true or false, \"findings\": [{\"task\": \"its id\", \"text\": \"…\"}]}\n");
}

static void habit_free(void *data) {
    g_free(((struct habit *)data)->label);
    g_free(data);
}

struct contract *contract_new(const struct role *role) {
    struct contract *contract = g_new0(struct contract, 1);
    contract->role = role;
    contract->habits = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, habit_free);
    contract->open_calls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return contract;
}

void contract_free(struct contract *contract) {
    g_hash_table_unref(contract->open_calls);
    g_hash_table_unref(contract->habits);
    g_free(contract->breach.message);
    json_decref(contract->breach.causes);
    g_free(contract);
}

/* The order of an object's members makes no difference. */
static guint64 hash_json(guint64 hash, json_t *value) {
    const char *key;
    json_t *member;
    size_t i;
    guint64 members = 0;
    json_object_foreach(value, key, member) members += hash_json(hash_text(0, key), member);
    json_array_foreach(value, i, member) members = hash_json(members, member);
    guint64 scalar = (guint64)json_integer_value(value);
    if (json_is_real(value))
        memcpy(&scalar, &(double){json_real_value(value)}, sizeof scalar);
    hash = hash_word(hash_word(hash_word(hash, value ? json_typeof(value) : JSON_NULL), members), scalar);
    return hash_text(hash, json_string_value(value));
}

static void breach(struct contract *contract, const char *clause, gint64 cause, char *message) {
    contract->breach.clause = clause;
    contract->breach.message = message;
    contract->breach.causes = json_pack("[I]", (json_int_t)cause);
}

static void check_repeats(struct contract *contract, const struct habit *habit, gint64 count) {
    if (count < contract->role->max_repeats)
        return;
    gint64 first = habit->n_calls - MIN(MIN(count, MAX_CAUSES), habit->n_calls);
    breach(contract, "max_repeats", habit->latest[first % MAX_CAUSES],
           g_strdup_printf("made the same call %ld times with no new result (%s)", count, habit->label));
    while (++first < habit->n_calls)
        json_array_append_new(contract->breach.causes, json_integer(habit->latest[first % MAX_CAUSES]));
}

static void count_call(struct contract *contract, const struct event *event) {
    guint64 call = hash_json(hash_text(hash_text(0, event->tool_call.tool), event->tool_call.name),
                             event->tool_call.input);
    struct habit *habit = g_hash_table_lookup(contract->habits, &call);
    if (!habit) {
        habit = g_new0(struct habit, 1);
        habit->call = call;
        g_hash_table_insert(contract->habits, &habit->call, habit);
        contract->edits += call_edits(event);
    } else if (!habit->label) {
        habit->label = call_label(event);
    }
    if (habit->edits_before != contract->edits)
        habit->repeats = habit->unanswered = 0;
    habit->edits_before = contract->edits;
    habit->latest[habit->n_calls++ % MAX_CAUSES] = event->seq;
    g_hash_table_insert(contract->open_calls, g_strdup(event->tool_call.id ?: ""), habit);
    check_repeats(contract, habit, ++habit->unanswered);
}

static void observe_call(struct contract *contract, const struct event *event) {
    const struct role *role = contract->role;
    gint64 limit = role->max_tool_calls ? MIN(role->max_tool_calls, TOOL_CALL_LIMIT) : TOOL_CALL_LIMIT;
    if (role->denied & tool_named(event->tool_call.tool)) {
        breach(contract, CLAUSE_POLICY, event->seq,
               g_strdup_printf("used the tool '%s', which the fleet's `policy.deny_tools` denies",
                               event->tool_call.tool));
    } else if (!(role->tools & tool_named(event->tool_call.tool))) {
        g_autofree char *allowed = tools_describe(role->tools),
                        *tool = text_one_line(event->tool_call.tool ?: "", 100);
        breach(contract, "tools", event->seq,
               g_strdup_printf("used the tool '%s', which its role forbids (allowed: %s)", tool, allowed));
    } else if (++contract->calls > limit) {
        breach(contract, "max_tool_calls", event->seq,
               g_strdup_printf("made more than its %ld tool calls", limit));
    } else {
        count_call(contract, event);
    }
}

static void observe_result(struct contract *contract, const struct event *event) {
    struct habit *habit = g_hash_table_lookup(contract->open_calls, event->tool_result.id ?: "");
    if (!habit)
        return;
    g_hash_table_remove(contract->open_calls, event->tool_result.id ?: "");
    guint64 result = hash_text(hash_text(event->tool_result.error, event->tool_result.output),
                               event->tool_result.shortened.digest);
    habit->repeats = result == habit->result ? habit->repeats + 1 : 1;
    habit->result = result;
    habit->unanswered = 0;
    check_repeats(contract, habit, habit->repeats);
}

static void observe_usage(struct contract *contract, const struct event *event) {
    gint64 limit = contract->role->max_tokens;
    contract->tokens +=
        (double)MAX(event->usage.input_tokens, 0) + (double)MAX(event->usage.output_tokens, 0);
    if (limit && contract->tokens > (double)limit)
        breach(contract, "max_tokens", event->seq, g_strdup_printf("used more than its %ld tokens", limit));
}

const struct breach *contract_observe(struct contract *contract, const struct event *event) {
    if (contract->breach.clause)
        return NULL;
    if (event->type == EVENT_TOOL_CALL)
        observe_call(contract, event);
    else if (event->type == EVENT_TOOL_RESULT)
        observe_result(contract, event);
    else if (event->type == EVENT_USAGE)
        observe_usage(contract, event);
    return contract->breach.clause ? &contract->breach : NULL;
}
