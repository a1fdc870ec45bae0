#include "runner/agents/provider.h"

#include "spec/text/regex.h"

#define STATUS "(?:^|status|http|error|code)\\W{0,4}"

static bool says(const char *text, const char *pattern) {
    g_autofree char *caseless = g_strconcat("(?i)", pattern, NULL);
    return regex_constant_matches(caseless, text);
}

/* Google words a limit for the minute as a quota too, and tells the two apart only by saying when to come
 * back. */
static bool is_spent(const char *text) {
    return says(text, "insufficient[_ ](?:quota|balance|credits?|funds)|credit balance is too low|billing[_ "
                      "](?:error|hard)|"
                      "exceeded your current quota|(?:daily|monthly) quota|usage limit|out of credits") &&
           !says(text, "retry in \\d|per ?minute");
}

enum provider_fault provider_classify(int status, const char *text) {
    text = text ?: "";
    if (status == 402 || is_spent(text))
        return PROVIDER_QUOTA;
    if (status == 401 || status == 403 ||
        says(text, "api[_ -]key (?:is )?(?:not valid|invalid)|(?:invalid|incorrect)[_ ](?:x-)?api[_ -]key"))
        return PROVIDER_AUTH;
    if (status == 429)
        return PROVIDER_RATE_LIMIT;
    if (status)
        return status == 408 || (status >= 500 && status < 600) ? PROVIDER_OVERLOAD : PROVIDER_NONE;
    if (says(text, STATUS "40[13]\\b|unauthori[sz]ed|authentication|not logged in"))
        return PROVIDER_AUTH;
    if (says(text, STATUS "429\\b|rate[_ ]?limit|too many requests|resource[_ ]exhausted"))
        return PROVIDER_RATE_LIMIT;
    if (says(text, STATUS "(?:50[0234]|529)\\b|overloaded|high demand|unavailable|server[_ ]error|api_error"))
        return PROVIDER_OVERLOAD;
    return says(text, "connect(?:ion)?[ _](?:refused|reset|error|closed|failed)|(?:unable "
                      "to|cannot|couldn't|could not|failed to) (?:connect|resolve)|"
                      "econn|enotfound|fetch failed|disconnected|error sending request|socket")
               ? PROVIDER_UNREACHABLE
               : PROVIDER_NONE;
}
