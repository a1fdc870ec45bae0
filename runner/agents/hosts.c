#include "runner/agents/hosts.h"

#include "spec/text/text.h"

#include <string.h>

#define ANTHROPIC "api.anthropic.com"
#define ANTHROPIC_LOGIN "console.anthropic.com platform.claude.com claude.ai"
#define OPENAI "api.openai.com"
#define OPENAI_LOGIN "chatgpt.com auth.openai.com"
#define GEMINI "generativelanguage.googleapis.com"
#define GOOGLE_LOGIN "oauth2.googleapis.com sts.googleapis.com iamcredentials.googleapis.com"
#define VERTEX                                                                                               \
    "aiplatform.googleapis.com {CLOUD_ML_REGION}-aiplatform.googleapis.com "                                 \
    "{GOOGLE_CLOUD_LOCATION}-aiplatform.googleapis.com us-east5-aiplatform.googleapis.com "                  \
    "us-central1-aiplatform.googleapis.com " GOOGLE_LOGIN
#define AWS(region)                                                                                          \
    "bedrock-runtime." region ".amazonaws.com bedrock." region ".amazonaws.com sts." region                  \
    ".amazonaws.com oidc." region ".amazonaws.com portal.sso." region ".amazonaws.com "
#define BEDROCK AWS("{AWS_REGION}") AWS("{AWS_DEFAULT_REGION}") AWS("us-east-1") "sts.amazonaws.com"

/* The first row that fits an agent is its provider. */
static const struct provider {
    enum agent_kind kind;
    const char *flag, *model; /* a variable that must be on, and how the model must start; or NULL */
    const char *url_variable; /* that names a server in the place of `hosts`, or NULL */
    const char *hosts;        /* {NAME} stands for that variable; without it, the host is left out */
} providers[] = {
    {AGENT_CLAUDE, "CLAUDE_CODE_USE_BEDROCK", NULL, "ANTHROPIC_BEDROCK_BASE_URL", BEDROCK},
    {AGENT_CLAUDE, "CLAUDE_CODE_USE_VERTEX", NULL, "ANTHROPIC_VERTEX_BASE_URL", VERTEX},
    {AGENT_CLAUDE, "CLAUDE_CODE_USE_FOUNDRY", NULL, "ANTHROPIC_FOUNDRY_BASE_URL",
     "{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com login.microsoftonline.com"},
    {AGENT_CLAUDE, NULL, NULL, "ANTHROPIC_BASE_URL", ANTHROPIC " " ANTHROPIC_LOGIN},
    {AGENT_CODEX, NULL, NULL, "OPENAI_BASE_URL", OPENAI " " OPENAI_LOGIN},
    {AGENT_GEMINI, "GOOGLE_GENAI_USE_VERTEXAI", NULL, "GOOGLE_VERTEX_BASE_URL", VERTEX},
    {AGENT_GEMINI, NULL, NULL, "GOOGLE_GEMINI_BASE_URL", GEMINI " cloudcode-pa.googleapis.com " GOOGLE_LOGIN},
    {AGENT_OPENCODE, NULL, "anthropic/", "ANTHROPIC_BASE_URL", ANTHROPIC " " ANTHROPIC_LOGIN},
    {AGENT_OPENCODE, NULL, "openai/", "OPENAI_BASE_URL", OPENAI " " OPENAI_LOGIN},
    {AGENT_OPENCODE, NULL, "google/", NULL, GEMINI},
    {AGENT_OPENCODE, NULL, "google-vertex", NULL, VERTEX},
    {AGENT_OPENCODE, NULL, "amazon-bedrock/", NULL, BEDROCK},
    {AGENT_OPENCODE, NULL, "openrouter/", NULL, "openrouter.ai"},
    {AGENT_OPENCODE, NULL, "deepseek/", NULL, "api.deepseek.com"},
    {AGENT_OPENCODE, NULL, "opencode", NULL, "opencode.ai"},
    {AGENT_OPENCODE, NULL, NULL, NULL, "opencode.ai openrouter.ai " ANTHROPIC " " OPENAI " " GEMINI},
    {AGENT_DSH, NULL, NULL, "DEEPSEEK_BASE_URL", "api.deepseek.com"},
    {AGENT_OPENAI, NULL, NULL, NULL, OPENAI},
    {AGENT_ANTHROPIC, NULL, NULL, NULL, ANTHROPIC},
};

static bool fits(const struct provider *provider, const struct assignment *assignment,
                 const struct invocation *invocation) {
    const char *flag = provider->flag ? invocation_get(invocation, provider->flag) : "1";
    return (int)provider->kind == assignment->agent->uses && flag &&
           (g_str_equal(flag, "1") || text_flag(flag) == 1) &&
           g_str_has_prefix(assignment->model ?: "", provider->model ?: "");
}

static void add_url(GArray *hosts, const char *url) {
    struct host host;
    if (host_of_url(url, &host))
        g_array_append_val(hosts, host);
}

static void add_usual(GArray *hosts, const struct provider *provider, const struct invocation *invocation) {
    g_auto(GStrv) names = g_strsplit(provider->hosts, " ", -1);
    for (char **name = names; *name; name++) {
        g_auto(GStrv) parts = g_strsplit_set(*name, "{}", 3);
        const char *value = parts[1] ? invocation_get(invocation, parts[1]) : "";
        g_autofree char *url = g_strconcat("https://", parts[0], value, parts[1] ? parts[2] : NULL, NULL);
        if (value)
            add_url(hosts, url);
    }
}

GArray *provider_hosts(const struct assignment *assignment, const struct invocation *invocation) {
    GArray *hosts = g_array_new(false, false, sizeof(struct host));
    const struct provider *provider = providers, *end = providers + G_N_ELEMENTS(providers);
    while (provider < end && !fits(provider, assignment, invocation))
        provider++;
    if (provider == end)
        return hosts;
    add_url(hosts, assignment->agent->base_url ?: "");
    if (provider->url_variable && (provider->flag || !hosts->len))
        add_url(hosts, invocation_get(invocation, provider->url_variable) ?: "");
    /* A cloud's own hosts renew its credentials, even for a gateway. */
    if (!hosts->len || provider->flag)
        add_usual(hosts, provider, invocation);
    return hosts;
}
