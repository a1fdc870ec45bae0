#include "runner/mcp/call.h"

#include "runner/store/files.h"
#include "spec/text/fit.h"
#include "spec/text/text.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MESSAGE_LIMIT = 6 * 1024, REPLY = STDERR_FILENO + 1 };

static const char *const code_names[MCP_CODES] = {
    [MCP_INVALID_ARGUMENTS] = "INVALID_ARGUMENTS",
    [MCP_FAULT] = "FAULT",
    [MCP_INVALID_PLAN] = "INVALID_PLAN",
    [MCP_NOT_FOUND] = "NOT_FOUND",
    [MCP_UNDER_WAY] = "UNDER_WAY",
    [MCP_BUDGET_EXCEEDED] = "BUDGET_EXCEEDED",
    [MCP_TOO_LARGE] = "TOO_LARGE",
    [MCP_BUSY] = "BUSY",
};

// clang-format off
#define INPUT_SCHEMA JSON({"type": "object", "properties": {%s}, "required": %s, "additionalProperties": false})
#define OUTPUT_SCHEMA JSON({"type": "object", "required": ["ok"], "properties": { \
    "ok": {"type": "boolean"}, "data": %s, "cut": {"type": "boolean"}, \
    "error": {"type": "object", "required": ["code", "message"], \
              "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}}})
// clang-format on

static json_t *input_schema(const struct mcp_tool *tool) {
    g_autofree char *text = g_strdup_printf(INPUT_SCHEMA, tool->arguments, tool->required ?: "[]");
    return json_parse(text, strlen(text), NULL);
}

json_t *call_describe(const struct mcp_tool *tool) {
    g_autofree char *output = g_strdup_printf(OUTPUT_SCHEMA, tool->data);
    return json_pack("{ss ss so so s{sb sb sb sb}}", "name", tool->name, "description", tool->description,
                     "inputSchema", input_schema(tool), "outputSchema",
                     json_parse(output, strlen(output), NULL), "annotations", "readOnlyHint",
                     tool->effect == MCP_READS, "destructiveHint", tool->effect != MCP_READS,
                     "idempotentHint", tool->effect != MCP_ACTS, "openWorldHint", tool->effect == MCP_ACTS);
}

json_t *call_refusal(enum mcp_code code, const char *message) {
    g_autofree char *excerpt =
        text_excerpt(message, text_size_less_newlines(message, strlen(message)), MESSAGE_LIMIT, 0);
    return json_pack("{sb s{ss ss}}", "ok", false, "error", "code", code_names[code], "message", excerpt);
}

static char *read_back(FILE *stream) {
    (void)fflush(stream);
    (void)lseek(fileno(stream), 0, SEEK_SET);
    g_autoptr(GBytes) bytes = files_map_fd(fileno(stream));
    return bytes && g_bytes_get_size(bytes)
               ? g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
               : g_strdup("");
}

static json_t *answer(const struct mcp_tool *tool, const struct plan_bounds *bounds, json_t *arguments) {
    static const char prefix[] = "fleetrun: error: ";
    g_autoptr(json_t) document = input_schema(tool), data = NULL;
    g_autoptr(Schema) schema = schema_compile(document, NULL);
    g_autofree char *why = NULL;
    if (schema_validate(schema, arguments, &why) != SCHEMA_VALID)
        return call_refusal(MCP_INVALID_ARGUMENTS, why);
    int code = tool->call(bounds, arguments, &data);
    g_autofree char *printed = read_back(code ? stderr : stdout);
    if (code)
        return call_refusal(code < MCP_CODES && code_names[code] ? code : MCP_FAULT,
                            printed + (g_str_has_prefix(printed, prefix) ? strlen(prefix) : 0));
    data = data ?: json_parse(printed, strlen(printed), NULL);
    if (!data)
        return call_refusal(MCP_FAULT, "the tool gave no JSON");
    json_t *fitted = fit_json(data, MCP_RESULT_LIMIT);
    if (!fitted)
        return call_refusal(MCP_TOO_LARGE, "the result is too large" HINT "ask for a part of it");
    return json_pack("{sb so so*}", "ok", true, "data", fitted, "cut", fitted == data ? NULL : json_true());
}

/* Nothing that a tool starts may read or write the protocol's streams, or keep them open. */
static bool leave_streams(int reply) {
    bool ok = dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
              dup2(memfd_create("stdout", MFD_CLOEXEC), STDOUT_FILENO) >= 0 &&
              dup2(memfd_create("stderr", MFD_CLOEXEC), STDERR_FILENO) >= 0 && dup2(reply, REPLY) >= 0 &&
              fcntl(REPLY, F_SETFD, FD_CLOEXEC) == 0;
    closefrom(REPLY + 1);
    return ok;
}

pid_t call_start(const struct mcp_tool *tool, const struct plan_bounds *bounds, json_t *arguments,
                 int *reply) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t server = getpid(), child = fork();
    if (child) {
        close(ends[1]);
        if (child < 0)
            close(ends[0]);
        *reply = ends[0];
        return child;
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != server || !leave_streams(ends[1]))
        _exit(EXIT_FAULT);
    GString *text = g_string_new(NULL);
    json_put(text, NULL, answer(tool, bounds, arguments));
    _exit(files_write_all(REPLY, text->str, text->len, "the reply", NULL) ? EXIT_PASSED : EXIT_FAULT);
}
