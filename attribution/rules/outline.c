#include "attribution/rules/outline.h"

#include "spec/text/regex.h"

#include <string.h>

enum { READ_OF_EACH_END = 400 };

/* `regex` is the caller's own static, which saves a lookup for each step. */
static bool ends_match(const struct regex **regex, const char *pattern, const char *text) {
    if (g_once_init_enter(regex))
        g_once_init_leave(regex, regex_constant(pattern));
    size_t size = strlen(text), head = size > 2UL * READ_OF_EACH_END ? READ_OF_EACH_END : size;
    if (regex_search(*regex, (struct subject){text, head, false}, NULL) == REGEX_MATCH)
        return true;
    const char *tail = head < size ? strchr(text + size - READ_OF_EACH_END, '\n') : NULL;
    return tail && regex_search(*regex, (struct subject){tail, strlen(tail), false}, NULL) == REGEX_MATCH;
}

bool step_runs_tests(const struct step *call) {
    static const struct regex *command;
    if (!call->opaque && !call->exercises)
        return false;
    if (strstr(call->name, "run_test") || strstr(call->name, "runTest"))
        return true;
    return call->exercises &&
           ends_match(
               &command,
               "(?<!install )\\b(?:pytest|unittest|ctest|jest|vitest|mocha|rspec|phpunit|tox)(?![\\w.-])|"
               "\\b(?:make|npm|yarn|pnpm|cargo|go|mvn|gradlew?|dotnet|mix|rake) (?:run |-\\S+ )*"
               "(?:test|check)|(?:\\./|\\b(?:sh|bash|python3?|node) )[\\w/-]*test",
               call->label);
}

bool result_failed(const struct step *result) {
    static const struct regex *failure;
    return result &&
           (result->failed ||
            ends_match(
                &failure,
                "\\A(?:Error|ERROR|error|fatal):|^(?:FAILED|FAIL\\b|not ok |Traceback \\(|make: \\*\\*\\*)|"
                "\\b[1-9]\\d* (?:failed|failing)\\b|\\b[Ee]xit ?code:? [1-9]",
                result->text));
}

bool result_is_transient(const struct step *result) {
    static const struct regex *outage;
    return result && ends_match(&outage,
                                "(?i)rate.?limit|too many requests|(?:service|temporarily) unavailable|"
                                "overloaded|bad gateway|connection reset|try again later|"
                                "\\A.{0,60}\\b(?:pending|queued|in.progress|still running)\\b",
                                result->text);
}

bool result_ran_no_tests(const struct step *result) {
    static const struct regex *empty;
    return result && !strstr(result->text, " passed") &&
           ends_match(&empty,
                      "(?i)collected 0 items|no tests (?:ran|found|to run)|\\bran 0 tests|\\b0 passing",
                      result->text);
}

struct outline outline_of(const struct trace *trace) {
    static const struct step none;
    int length = trace_length(trace);
    struct outline outline = {.begin = length ? trace_step(trace, 0) : &none, .cues = g_new0(guint8, length)};
    outline.end = outline.begin + length;
    int briefed = 0; /* the opening instructions answer nothing, and are often long */
    while (briefed < length && outline.begin[briefed].kind == STEP_INSTRUCTION)
        briefed++;
    for (int i = length - 1; i >= briefed; i--) {
        const struct step *step = outline.begin + i;
        bool said = step_is_speech(step) && !step->thought;
        if (said || step->kind == STEP_INSTRUCTION)
            outline.cues[i] = (guint8)wording_skim(step->text);
        if (said && !outline.report && !outline.last_call)
            outline.report = step;
        if (step->kind != STEP_CALL)
            continue;
        outline.last_call = outline.last_call ?: step;
        if (!outline.last_edit && step->edits)
            outline.last_edit = step;
        if (!outline.last_test && step_runs_tests(step))
            outline.last_test = step;
        if (!outline.last_run &&
            (step == outline.last_test || step->opaque || (step->exercises && !step->edits)))
            outline.last_run = step;
    }
    return outline;
}

void outline_clear(struct outline *outline) {
    g_free(outline->cues);
}
