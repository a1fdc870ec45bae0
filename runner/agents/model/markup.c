#include "runner/agents/model/markup.h"

#include "spec/text/regex.h"

#include <string.h>

#define THOUGHTS "(?:<think>.*?</think>\\s*)?+"
#define FENCE "(?:```\\w*\\s*)?"
#define TAG_NAME "DSML|tools?[_▁]calls?|tool_use|function_calls?|function=|invoke\\s|python_tag"
#define OPENING "(?:<[|｜\\s]*(?:\\w+:)?(?:" TAG_NAME ")|\\[TOOL_CALLS\\])"

static bool matches(const char *pattern, const char *text) {
    g_autoptr(Regex) regex = regex_new(pattern, NULL);
    return regex_search(regex, (struct subject){text, strlen(text), false}, NULL) == REGEX_MATCH;
}

bool markup_is_all(const char *text) {
    return matches("(?is)\\A\\s*" THOUGHTS FENCE OPENING, text) &&
           matches("[>}\\]]\\s*+(?:```\\s*+)?\\z", text);
}
