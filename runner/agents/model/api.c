#include "runner/agents/model/api.h"

#include <string.h>

const struct api *api_named(const char *name) {
    static const struct api *const apis[] = {&openai_api, &anthropic_api};
    for (size_t i = 0; i < G_N_ELEMENTS(apis); i++)
        if (g_strcmp0(name, apis[i]->name) == 0)
            return apis[i];
    return NULL;
}

char *api_url(const struct api *api, const char *base_url) {
    base_url = base_url ?: api->default_url;
    const char *query = strchrnul(base_url, '?'), *end = query;
    while (end > base_url && end[-1] == '/')
        end--;
    g_autofree char *base = g_strndup(base_url, (size_t)(end - base_url));
    bool versioned = g_regex_match_simple("[^/]/v\\d+(?:alpha|beta)?\\d*(?:/|$)", base, 0, 0);
    return g_strconcat(base, versioned ? "" : "/v1", api->path, query, NULL);
}
