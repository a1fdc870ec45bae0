#include "runner/agents/model/model.h"

#include "runner/agents/model/conversation.h"
#include "runner/agents/model/emit.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

struct options {
    char *api, *base_url, *key_env, *model, *effort;
    char **denied_programs;
    gint64 tools, max_calls;
};

static void options_clear(struct options *options) {
    g_free(options->api);
    g_free(options->base_url);
    g_free(options->key_env);
    g_free(options->model);
    g_free(options->effort);
    g_strfreev(options->denied_programs);
}

static bool read_options(int argc, char **argv, struct options *options, GError **error) {
    const GOptionEntry entries[] = {
        {"api", 0, 0, G_OPTION_ARG_FILENAME, &options->api, NULL, NULL},
        {"base-url", 0, 0, G_OPTION_ARG_FILENAME, &options->base_url, NULL, NULL},
        {"key-env", 0, 0, G_OPTION_ARG_FILENAME, &options->key_env, NULL, NULL},
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options->model, NULL, NULL},
        {"effort", 0, 0, G_OPTION_ARG_FILENAME, &options->effort, NULL, NULL},
        {"tools", 0, 0, G_OPTION_ARG_INT64, &options->tools, NULL, NULL},
        {"max-calls", 0, 0, G_OPTION_ARG_INT64, &options->max_calls, NULL, NULL},
        {"deny", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->denied_programs, NULL, NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse(context, &argc, &argv, error) &&
           (api_named(options->api) || fail(error, "no known API was named"));
}

/* Unsetting a variable is not enough: /proc would still show it to the model's tools. */
static char *take_key(const char *name) {
    char *value = name ? getenv(name) : NULL;
    if (!value)
        return NULL;
    char *key = g_strstrip(g_strdup(value));
    explicit_bzero(value, strlen(value));
    g_unsetenv(name);
    prctl(PR_SET_DUMPABLE, 0);
    return key;
}

static char *read_prompt(void) {
    g_autoptr(GString) prompt = g_string_new(NULL);
    char block[16 << 10];
    for (size_t size; (size = fread(block, 1, sizeof block, stdin));)
        g_string_append_len(prompt, block, (gssize)size);
    return g_utf8_make_valid(prompt->str, (gssize)prompt->len);
}

static bool converse(const struct options *options, GError **error) {
    const struct api *api = api_named(options->api);
    g_autofree char *key = take_key(options->key_env);
    if (key && strpbrk(key, "\r\n"))
        return fail(error, "the key in %s has more than one line", options->key_env);
    g_autofree char *url = api_url(api, options->base_url);
    g_autofree char *credential = key ? g_strconcat(api->key_header, key, NULL) : NULL;
    const char *headers[] = {"Content-Type: application/json", api->fixed_header, credential, NULL};
    g_autoptr(Http) http = http_new(url, headers, error);
    if (!http)
        return false;
    g_autofree char *prompt = read_prompt();
    char **denied = options->denied_programs;
    struct policy policy = {
        .deny_programs = {(const char **)denied, denied ? (int)g_strv_length(denied) : 0}};
    struct conversation conversation = {.api = api,
                                        .http = http,
                                        .model = options->model,
                                        .effort = options->effort,
                                        .tools = (unsigned)options->tools,
                                        .max_calls = options->max_calls,
                                        .policy = &policy};
    return conversation_run(&conversation, prompt);
}

int model_main(int argc, char **argv) {
    struct options options = {0};
    g_autoptr(GError) error = NULL;
    bool answered = read_options(argc, argv, &options, &error) && converse(&options, &error);
    if (error)
        emit_failure(error->message);
    options_clear(&options);
    return !answered;
}
