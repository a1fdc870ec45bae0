#include "spec/event/event.h"

#include "spec/text/text.h"

#include <string.h>

const char *const version_kind_names[] = {"program", "model", NULL};

enum field_kind { TEXT, COUNT, FLAG, VALUE, COST, ENUM, NAMED_FLAG };

/* One key of an event's JSON, and the member that it stands for. */
struct field {
    const char *key;
    size_t offset;
    const char *const *names; /* of an enum's values, or of false and true */
    enum field_kind kind;
    bool masked;
};

/* A field's kind follows from its member's type, so that the two cannot disagree. */
// clang-format off
#define MEMBER(member) ((struct event *)0)->member
#define KIND(member) \
    _Generic(MEMBER(member), const char *: TEXT, gint64: COUNT, bool: FLAG, json_t *: VALUE, struct cost: COST)
#define PLAIN(key, member) {key, offsetof(struct event, member), NULL, KIND(member), false}
#define MASK(key, member) {key, offsetof(struct event, member), NULL, KIND(member), true}
#define NAMED(key, member, names) \
    {key, offsetof(struct event, member), names, _Generic(MEMBER(member), unsigned: ENUM, bool: NAMED_FLAG), false}
#define FIELDS(...) (const struct field[]){__VA_ARGS__, {0}}
#define NO_FIELDS (const struct field[]){{0}}

// NOLINTBEGIN(bugprone-macro-parentheses): `of` starts the name of a member
#define PROBLEM(of) \
    NAMED("code", of.problem.code, error_names), MASK("text", of.problem.message), \
    NAMED("cause", of.problem.cause, provider_fault_names)
#define LONG_TEXT(key, of, member) \
    MASK(key, of.member), PLAIN("cut", of.shortened.cut), PLAIN("digest", of.shortened.digest)
// NOLINTEND(bugprone-macro-parentheses)

static const struct field common_fields[] = {PLAIN("node", node), PLAIN("attempt", attempt), {0}};
static const struct field run_fields[] = {
    PLAIN("id", run_started.id), MASK("name", run_started.name), PLAIN("data", run_started.request), {0}};
static const char *const revision_names[] = {"", "revision", NULL}, *const baseline_names[] = {"", "baseline", NULL};

static const struct {
    const char *name;
    enum { RUNNER, AGENT } source;
    const struct field *fields;
} types[] = {
    [EVENT_RUN_STARTED] = {"run_started", RUNNER, run_fields},
    [EVENT_RUN_RESUMED] = {"run_resumed", RUNNER, run_fields},
    [EVENT_NODE_PLANNED] = {"node_planned", RUNNER, FIELDS(
        MASK("name", node_planned.file),
        PLAIN("number", node_planned.line),
        NAMED("reason", node_planned.reason, node_reason_names),
        MASK("data", node_planned.definition))},
    [EVENT_NODE_RESET] = {"node_reset", RUNNER, FIELDS(
        NAMED("kind", node_reset.kind, reset_kind_names),
        MASK("text", node_reset.why),
        NAMED("reason", node_reset.begins_revision, revision_names),
        PLAIN("number", node_reset.subject),
        MASK("data", node_reset.findings))},
    [EVENT_NODE_REMOVED] = {"node_removed", RUNNER, NO_FIELDS},
    [EVENT_ATTEMPT_STARTED] = {"attempt_started", RUNNER, FIELDS(
        PLAIN("number", attempt_started.number),
        NAMED("kind", attempt_started.kind, attempt_kind_names),
        PLAIN("agent", attempt_started.agent),
        PLAIN("model", attempt_started.model),
        PLAIN("effort", attempt_started.effort),
        MASK("text", attempt_started.note),
        PLAIN("data", attempt_started.reserved),
        PLAIN("digest", attempt_started.inputs),
        PLAIN("id", attempt_started.cache_key))},
    [EVENT_ATTEMPT_WAITING] = {"attempt_waiting", RUNNER, FIELDS(MASK("text", attempt_waiting.text))},
    [EVENT_ATTEMPT_RESUMED] = {"attempt_resumed", RUNNER, NO_FIELDS},
    [EVENT_BRIEFED] = {"briefed", RUNNER, FIELDS(PLAIN("data", briefed.changes))},
    [EVENT_MESSAGE] = {"message", AGENT, FIELDS(LONG_TEXT("text", message, text))},
    [EVENT_TOOL_CALL] = {"tool_call", AGENT, FIELDS(
        MASK("id", tool_call.id),
        MASK("name", tool_call.name),
        MASK("tool", tool_call.tool),
        MASK("input", tool_call.input))},
    [EVENT_TOOL_RESULT] = {"tool_result", AGENT, FIELDS(
        MASK("id", tool_result.id),
        PLAIN("error", tool_result.error),
        LONG_TEXT("output", tool_result, output))},
    [EVENT_USAGE] = {"usage", AGENT, FIELDS(
        PLAIN("input_tokens", usage.input_tokens),
        PLAIN("output_tokens", usage.output_tokens),
        PLAIN("cost", usage.cost))},
    [EVENT_ANSWER] = {"answer", AGENT, FIELDS(LONG_TEXT("text", answer, text))},
    [EVENT_COMPACTION] = {"compaction", AGENT, FIELDS(LONG_TEXT("text", compaction, text))},
    [EVENT_PROVIDER_FAULT] = {"provider_fault", AGENT, FIELDS(
        NAMED("kind", provider_fault.cause, provider_fault_names),
        PLAIN("number", provider_fault.status),
        PLAIN("duration", provider_fault.delay),
        LONG_TEXT("text", provider_fault, text))},
    [EVENT_VERSION] = {"version", AGENT, FIELDS(
        NAMED("kind", version.kind, version_kind_names),
        LONG_TEXT("text", version, text))},
    [EVENT_OTHER] = {"other", AGENT, FIELDS(MASK("data", other.data))},
    [EVENT_VIOLATION] = {"violation", RUNNER, FIELDS(
        PLAIN("clause", violation.clause),
        MASK("text", violation.message),
        PLAIN("data", violation.causes))},
    [EVENT_CHANGED] = {"changed", RUNNER, FIELDS(PLAIN("kind", changed.backend), PLAIN("data", changed.data))},
    [EVENT_WORK_FINISHED] = {"work_finished", RUNNER, FIELDS(
        PLAIN("exit", work_finished.exit),
        PLAIN("signal", work_finished.signal),
        MASK("output", work_finished.output),
        MASK("errors", work_finished.errors),
        PLAIN("cut", work_finished.cut),
        PLAIN("masked", work_finished.masked),
        NAMED("reason", work_finished.ending, work_ending_names),
        PLAIN("digest", work_finished.digest),
        PROBLEM(work_finished))},
    [EVENT_CHECK_FINISHED] = {"check_finished", RUNNER, FIELDS(
        PLAIN("number", check_finished.number),
        MASK("name", check_finished.name),
        PLAIN("kind", check_finished.kind),
        NAMED("reason", check_finished.occasion, occasion_names),
        NAMED("status", check_finished.status, status_names),
        PLAIN("clause", check_finished.clause),
        MASK("text", check_finished.message),
        MASK("output", check_finished.output),
        PLAIN("digest", check_finished.digest),
        PLAIN("id", check_finished.reviewer),
        MASK("tests", check_finished.tests),
        MASK("files", check_finished.files),
        PLAIN("flaky", check_finished.flaky),
        PLAIN("inherited", check_finished.inherited),
        MASK("note", check_finished.note),
        PLAIN("owner", check_finished.owner),
        PLAIN("against", check_finished.against),
        NAMED("code", check_finished.code, error_names))},
    [EVENT_ATTEMPT_FINISHED] = {"attempt_finished", RUNNER, FIELDS(
        PLAIN("agent", attempt_finished.agent),
        PLAIN("duration", attempt_finished.duration),
        NAMED("reason", attempt_finished.passed_at_baseline, baseline_names),
        PROBLEM(attempt_finished))},
    [EVENT_BISECTED] = {"bisected", RUNNER, FIELDS(
        PLAIN("number", bisected.check),
        PLAIN("id", bisected.culprit),
        PLAIN("error", bisected.made_worse),
        PLAIN("cut", bisected.cut),
        PLAIN("data", bisected.probes))},
    [EVENT_NODE_FINISHED] = {"node_finished", RUNNER, FIELDS(
        NAMED("status", node_finished.status, status_names),
        PROBLEM(node_finished),
        NAMED("stop_reason", node_finished.stop_reason, stop_names),
        PLAIN("duration", node_finished.duration),
        NAMED("reason", node_finished.reason, node_reason_names),
        PLAIN("data", node_finished.blockers),
        PLAIN("id", node_finished.inherits_from))},
    [EVENT_JUDGED] = {"judged", RUNNER, FIELDS(MASK("data", judged.opinion))},
    [EVENT_VERDICT_DIFFERS] = {"verdict_differs", RUNNER, FIELDS(MASK("text", verdict_differs.text))},
    [EVENT_FILES_KEPT] = {"files_kept", RUNNER, FIELDS(PLAIN("data", files_kept.files))},
    [EVENT_AGENT_STANDING] = {"agent_standing", RUNNER, FIELDS(
        PLAIN("agent", agent_standing.agent),
        NAMED("status", agent_standing.standing, standing_names),
        PLAIN("number", agent_standing.slots),
        MASK("text", agent_standing.message))},
    [EVENT_CHANGES_SETTLED] = {"changes_settled", RUNNER, FIELDS(
        NAMED("status", changes_settled.status, change_status_names),
        PLAIN("data", changes_settled.changes))},
    [EVENT_CHANGES_MERGED] = {"changes_merged", RUNNER, FIELDS(
        PLAIN("data", changes_merged.changes),
        PLAIN("merged", changes_merged.files))},
    [EVENT_BRANCH_MADE] = {"branch_made", RUNNER, FIELDS(
        PLAIN("name", branch_made.branch),
        PLAIN("id", branch_made.commit))},
    [EVENT_APPROVAL_ASKED] = {"approval_asked", RUNNER, FIELDS(
        PLAIN("digest", approval_asked.subject),
        MASK("text", approval_asked.text))},
    [EVENT_APPROVAL_ANSWERED] = {"approval_answered", RUNNER, FIELDS(
        PLAIN("digest", approval_answered.subject),
        NAMED("status", approval_answered.status, status_names),
        MASK("name", approval_answered.by),
        MASK("text", approval_answered.text))},
    [EVENT_NOTICE] = {"notice", RUNNER, FIELDS(MASK("text", notice.text))},
    [EVENT_CONNECTION_REFUSED] = {"connection_refused", RUNNER, FIELDS(MASK("text", connection_refused.text))},
    [EVENT_RUN_FINISHED] = {"run_finished", RUNNER, FIELDS(
        NAMED("status", run_finished.status, status_names),
        MASK("text", run_finished.reason),
        PLAIN("duration", run_finished.duration))},
};
// clang-format on

const char *event_type_name(enum event_type type) {
    return types[type].name;
}

int event_type_named(const char *name) {
    for (size_t type = 0; name && type < G_N_ELEMENTS(types); type++)
        if (g_str_equal(types[type].name, name))
            return (int)type;
    return -1;
}

bool event_is_from_agent(const struct event *event) {
    return types[event->type].source == AGENT;
}

static void *member_of(const struct event *event, const struct field *field) {
    return (char *)event + field->offset;
}

static void encode_fields(const struct event *event, const struct field *field, GString *out) {
    for (; field->key; field++) {
        const void *member = member_of(event, field);
        if (field->kind == TEXT)
            json_put_text(out, field->key, *(const char *const *)member);
        else if (field->kind == COUNT && *(const gint64 *)member)
            json_put_count(out, field->key, *(const gint64 *)member);
        else if (field->kind == FLAG && *(const bool *)member)
            json_put_raw(out, field->key, "true");
        else if (field->kind == VALUE && *(json_t *const *)member)
            json_put(out, field->key, *(json_t *const *)member);
        else if (field->kind == COST && ((const struct cost *)member)->known)
            json_put_real(out, field->key, ((const struct cost *)member)->amount);
        else if (field->kind == ENUM)
            json_put_text(out, field->key, name_or_null(field->names, *(const unsigned *)member));
        else if (field->kind == NAMED_FLAG)
            json_put_text(out, field->key, name_or_null(field->names, *(const bool *)member));
    }
}

void event_encode(const struct event *event, GString *out) {
    g_string_append_c(out, '{');
    json_put_count(out, "seq", event->seq);
    json_put_count(out, "time", event->time);
    json_put_text(out, "type", types[event->type].name);
    encode_fields(event, common_fields, out);
    encode_fields(event, types[event->type].fields, out);
    g_string_append_c(out, '}');
}

static const struct field *find_field(const struct field *field, const char *key) {
    for (; field->key; field++)
        if (*field->key == *key && g_str_equal(field->key, key))
            return field;
    return NULL;
}

/* An unknown word is refused: taken for the zero value, an unknown error would be no error. */
static bool decode_field(struct event *event, const struct field *field, json_t *value) {
    void *member = member_of(event, field);
    int index =
        field->names && json_is_string(value) ? text_index(field->names, json_string_value(value)) : 0;
    if (field->kind == TEXT)
        *(const char **)member = json_string_value(value);
    else if (field->kind == COUNT)
        *(gint64 *)member = json_as_count(value);
    else if (field->kind == FLAG)
        *(bool *)member = json_is_true(value);
    else if (field->kind == VALUE)
        *(json_t **)member = value;
    else if (field->kind == COST)
        *(struct cost *)member = (struct cost){json_number_value(value), json_is_number(value)};
    else if (field->kind == ENUM)
        *(unsigned *)member = (unsigned)index;
    else
        *(bool *)member = index;
    return index >= 0;
}

bool event_decode(const json_t *object, struct event *event) {
    int type = event_type_named(json_text(object, "type"));
    if (type < 0)
        return false;
    *event = (struct event){
        .seq = json_count(object, "seq"), .time = json_count(object, "time"), .type = (enum event_type)type};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        const struct field *field = find_field(common_fields, key) ?: find_field(types[type].fields, key);
        if (field && !decode_field(event, field, value))
            return false;
    }
    return true;
}

json_t *event_parse(const char *line, size_t size, struct event *event) {
    g_autoptr(json_t) object =
        json_read(line, size, 2 * JSON_DEPTH_LIMIT) /* an event wraps what an agent printed */;
    return event_decode(object, event) ? g_steal_pointer(&object) : NULL;
}

struct arena *event_mask(struct event *event, const struct mask *mask) {
    struct arena *owner = NULL;
    for (const struct field *field = types[event->type].fields; mask && field->key; field++) {
        void *member = member_of(event, field);
        char *text = field->masked && field->kind == TEXT ? mask_text(mask, *(const char **)member) : NULL;
        json_t *value = field->masked && field->kind == VALUE ? mask_json(mask, *(json_t **)member) : NULL;
        if (text)
            *(const char **)member = arena_adopt(owner = owner ?: arena_new(), text, g_free);
        if (value)
            *(json_t **)member = arena_adopt(owner = owner ?: arena_new(), value, json_release);
    }
    return owner;
}

struct arena *event_shorten(struct event *event, size_t half) {
    const struct field *cut =
        event_is_from_agent(event) ? find_field(types[event->type].fields, "cut") : NULL;
    const char **text = cut ? member_of(event, cut - 1) : NULL; /* as LONG_TEXT lays them out */
    size_t size = text && *text ? strlen(*text) : 0;
    if (size <= 2 * half)
        return NULL;
    struct arena *owner = arena_new();
    struct digest digest = digest_of(*text, size);
    *(struct shortened *)member_of(event, cut) = (struct shortened){true, arena_string(owner, digest.hex)};
    *text = arena_adopt(owner, text_excerpt(*text, size, half, half), g_free);
    return owner;
}
