#include "spec/plan/fleet.h"

#include "spec/text/text.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *const effort_names[] = {"off", "minimal", "low", "medium", "high", "xhigh", "max", NULL};

const struct kind_facts agent_kinds[AGENT_KINDS] = {
    [AGENT_COMMAND] = {"command", false, true, NULL, NULL},
    [AGENT_CLAUDE] = {"claude", true, true,
                      LIST("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
                      LIST("low", "medium", "high", "xhigh", "max")},
    [AGENT_CODEX] = {"codex", true, false, LIST("CODEX_API_KEY", "OPENAI_API_KEY"),
                     LIST("minimal", "low", "medium", "high", "xhigh")},
    [AGENT_GEMINI] = {"gemini", true, false,
                      LIST("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
                      LIST("low", "medium", "high")},
    [AGENT_OPENCODE] = {"opencode", true, false,
                        LIST("OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY",
                             "GOOGLE_GENERATIVE_AI_API_KEY", "OPENROUTER_API_KEY"),
                        LIST("minimal", "low", "medium", "high", "xhigh", "max")},
    [AGENT_DSH] = {"dsh", true, false, LIST("DEEPSEEK_API_KEY"), LIST("off", "low", "high", "max")},
    [AGENT_OPENAI] = {"openai", false, false, NULL, LIST("off", "minimal", "low", "medium", "high")},
    [AGENT_ANTHROPIC] = {"anthropic", false, false, NULL,
                         LIST("off", "minimal", "low", "medium", "high", "xhigh", "max")},
};

bool agent_owns_key(const struct agent *agent, const char *name) {
    const char *const *usual = agent_kinds[agent->uses].keys;
    return agent->key_env ? g_str_equal(agent->key_env, name) : usual && text_index(usual, name) >= 0;
}

bool agent_offers_effort(const struct agent *agent, const char *effort) {
    const char *const *usual = agent_kinds[agent->uses].efforts;
    return agent->efforts.items ? strings_have(agent->efforts, effort)
                                : !usual || text_index(usual, effort) >= 0;
}

bool agent_has_known_cost(const struct agent *agent) {
    if (agent->uses == AGENT_COMMAND)
        return agent->output == OUTPUT_EVENTS;
    return agent->price.known || agent_kinds[agent->uses].reports_cost;
}

const struct agent *fleet_agent(const struct fleet *fleet, const char *name) {
    for (guint i = 0; name && i < fleet->agents->len; i++)
        if (g_str_equal(((const struct agent *)fleet->agents->pdata[i])->name, name))
            return fleet->agents->pdata[i];
    return NULL;
}

bool is_web_address(const char *url) {
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    return parsed && g_uri_get_host(parsed) && !g_uri_get_userinfo(parsed) &&
           text_index((const char *[]){"http", "https", NULL}, g_uri_get_scheme(parsed)) >= 0;
}
