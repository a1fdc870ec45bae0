#include "runner/agents/model/conversation.h"

#include "runner/agents/model/emit.h"
#include "runner/agents/model/exchange.h"
#include "runner/agents/model/markup.h"
#include "runner/agents/model/tools.h"

enum turn { TURN_GO_ON, TURN_ANSWERED, TURN_FAILED };

static const char correction[] =
    "Your last reply was a tool call written out as text, so nothing was run. Call tools only through the "
    "tool interface, or else give your final answer in plain words.";

static void add_user_message(struct conversation *conversation, const char *text) {
    json_array_append_new(conversation->messages, json_pack("{s:s, s:s}", "role", "user", "content", text));
}

/* An empty list is an error to some servers. */
static void offer_tools(const struct conversation *conversation, json_t *request) {
    g_autoptr(json_t) offered = json_array();
    for (const struct model_tool *const *tool = model_tools; *tool; tool++) {
        if (!(conversation->tools & tool_named((*tool)->kind)))
            continue;
        g_autoptr(json_t) schema = model_tool_schema(*tool);
        json_array_append_new(offered,
                              conversation->api->describe_tool((*tool)->name, (*tool)->description, schema));
    }
    if (json_array_size(offered))
        json_object_set(request, "tools", offered);
}

static bool is_allowed(const struct conversation *conversation, const char *kind, const json_t *input) {
    const char *script = tool_named(kind) == TOOL_SHELL ? json_text(input, "command") : NULL;
    g_autofree char *denied = script ? policy_denies_script(conversation->policy, script) : NULL;
    return !denied && (conversation->tools & tool_named(kind)) &&
           (!conversation->max_calls || conversation->calls <= conversation->max_calls);
}

/* A call that breaks the contract is emitted, for the runner to judge, but is never run. */
static bool make_call(struct conversation *conversation, const struct block *call) {
    const struct model_tool *tool = model_tool_named(call->name->str);
    const char *kind = tool ? tool->kind : call->name->str;
    g_autoptr(json_t) input = block_arguments(call) ?: json_string(call->text->str);
    emit_call(call->id->str, kind, call->name->str, input);
    conversation->calls++;
    if (!is_allowed(conversation, kind, input))
        return emit_failure("made a call that is not allowed");
    bool failed;
    g_autofree char *output = model_tool_run(tool, input, &failed);
    emit_result(call->id->str, output, failed);
    conversation->api->add_result(conversation->messages, call->id->str, output, failed);
    return true;
}

static enum turn make_calls(struct conversation *conversation, const struct reply *reply) {
    for (guint i = 0; i < reply->blocks->len; i++) {
        struct block *block = reply->blocks->pdata[i];
        if (block->kind == BLOCK_CALL && !block->id->len) /* some local servers give none */
            g_string_printf(block->id, "call_%zu_%u", json_array_size(conversation->messages), i);
    }
    json_array_append_new(conversation->messages, conversation->api->recall(reply));
    for (guint i = 0; i < reply->blocks->len; i++) {
        const struct block *block = reply->blocks->pdata[i];
        if (block->kind == BLOCK_CALL && !make_call(conversation, block))
            return TURN_FAILED;
    }
    return TURN_GO_ON;
}

static enum turn correct_markup(struct conversation *conversation, const struct reply *reply) {
    if (conversation->corrected) {
        emit_failure("wrote a tool call as text, and again after a correction" HINT
                     "turn on tool calling in the model's server");
        return TURN_FAILED;
    }
    conversation->corrected = true;
    json_array_append_new(conversation->messages, conversation->api->recall(reply));
    add_user_message(conversation, correction);
    return TURN_GO_ON;
}

static bool is_usable(const struct reply *reply, bool has_text) {
    if (reply->stop == REPLY_CUT_OFF)
        return emit_cut_off("its reply was cut off before its end, as by a limit on tokens");
    if (reply->stop == REPLY_REFUSED)
        return emit_failure("the model refused the task");
    return has_text || reply_has_calls(reply) || emit_cut_off("its reply was empty");
}

static enum turn take_turn(struct conversation *conversation, const json_t *request) {
    g_autoptr(Reply) reply = exchange(conversation->http, conversation->api, request);
    if (!reply)
        return TURN_FAILED;
    if (reply->model)
        emit_model(reply->model);
    g_autofree char *text = g_strstrip(reply_join(reply, BLOCK_TEXT));
    /* Even an empty message tells the runner that an earlier fault of the provider's has passed. */
    if (*text || !reply_has_calls(reply) || reply->stop != REPLY_FINISHED)
        emit_text("message", text);
    if (!is_usable(reply, *text))
        return TURN_FAILED;
    if (reply_has_calls(reply))
        return make_calls(conversation, reply);
    if (markup_is_all(text))
        return correct_markup(conversation, reply);
    emit_text("answer", text);
    return TURN_ANSWERED;
}

bool conversation_run(struct conversation *conversation, const char *prompt) {
    g_autoptr(json_t) request = conversation->api->begin_request(conversation->model, conversation->effort);
    offer_tools(conversation, request);
    conversation->messages = json_array();
    json_object_set_new(request, "messages", conversation->messages);
    add_user_message(conversation, prompt);
    enum turn turn = TURN_GO_ON;
    while (turn == TURN_GO_ON)
        turn = take_turn(conversation, request);
    return turn == TURN_ANSWERED;
}
