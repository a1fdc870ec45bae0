#include "runner/sandbox/places.h"

#include "spec/text/regex.h"
#include "spec/text/text.h"

#include <string.h>

/* A place starts with ~ for the home folder, or with $NAME, or with ${NAME:-PLACE}; its path follows. */
#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"
#define DATA "${XDG_DATA_HOME:-~/.local/share}"
#define CARGO "${CARGO_HOME:-~/.cargo}"
#define GRADLE "${GRADLE_USER_HOME:-~/.gradle}"

static const char *const caches[] = {"~/.cache",
                                     "~/.npm",
                                     "~/.yarn/berry",
                                     (DATA "/pnpm/store"),
                                     "~/.bun/install/cache",
                                     "${GOPATH:-~/go}/pkg",
                                     "~/.m2/repository",
                                     "~/.ivy2",
                                     "~/.ccache",
                                     "~/.nuget/packages",
                                     "$XDG_CACHE_HOME",
                                     "$CCACHE_DIR",
                                     "$GOCACHE",
                                     "$GOMODCACHE",
                                     "$npm_config_cache",
                                     "$PIP_CACHE_DIR",
                                     "$UV_CACHE_DIR",
                                     NULL};
static const char *const whole_caches[] = {CARGO, GRADLE, "$CARGO_TARGET_DIR", NULL};
static const char *const parts_of_caches[] = {CARGO "/registry",       CARGO "/git",
                                              CARGO "/.package-cache", CARGO "/.package-cache-mutate",
                                              CARGO "/.global-cache",  GRADLE "/caches",
                                              GRADLE "/daemon",        GRADLE "/native",
                                              GRADLE "/wrapper",       NULL};

#define AWS "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"
#define GOOGLE "${CLOUDSDK_CONFIG:-~/.config/gcloud}", "$GOOGLE_APPLICATION_CREDENTIALS"
#define AZURE "${AZURE_CONFIG_DIR:-~/.azure}"

static const char *const credentials[] = {"~/.ssh",
                                          "~/.gnupg",
                                          "$GNUPGHOME",
                                          "~/.netrc",
                                          "$NETRC",
                                          "~/.password-store",
                                          DATA "/keyrings",
                                          "~/.pgpass",
                                          "~/.my.cnf",
                                          AWS,
                                          GOOGLE,
                                          AZURE,
                                          "~/.kube",
                                          "$KUBECONFIG",
                                          "${DOCKER_CONFIG:-~/.docker}/config.json",
                                          CONFIG "/containers/auth.json",
                                          "~/.oci",
                                          "~/.vault-token",
                                          "~/.terraform.d/credentials.tfrc.json",
                                          "~/.pulumi/credentials.json",
                                          CONFIG "/doctl",
                                          CONFIG "/rclone",
                                          "~/.fly",
                                          "~/.s3cfg",
                                          "~/.boto",
                                          CONFIG "/op",
                                          "~/.git-credentials",
                                          CONFIG "/git/credentials",
                                          "~/.git-credential-cache",
                                          "~/.cache/git/credential",
                                          "${GH_CONFIG_DIR:-~/.config/gh}",
                                          CONFIG "/gh",
                                          CONFIG "/glab-cli",
                                          CONFIG "/hub",
                                          "~/.pypirc",
                                          CONFIG "/pypoetry/auth.toml",
                                          CARGO "/credentials",
                                          CARGO "/credentials.toml",
                                          "~/.gem/credentials",
                                          DATA "/gem/credentials",
                                          "~/.m2/settings-security.xml",
                                          "~/.ivy2/.credentials",
                                          CONFIG "/composer/auth.json",
                                          "~/.composer/auth.json",
                                          "${HF_HOME:-~/.cache/huggingface}/token",
                                          "${HF_HOME:-~/.cache/huggingface}/stored_tokens",
                                          "~/.claude",
                                          "$CLAUDE_CONFIG_DIR",
                                          "~/.codex",
                                          "$CODEX_HOME",
                                          "~/.gemini",
                                          "$GEMINI_CLI_HOME/.gemini",
                                          DATA "/opencode",
                                          "~/.dsh",
                                          "$DSH_HOME",
                                          "~/.claude.json",
                                          CONFIG "/github-copilot",
                                          "~/.copilot",
                                          "~/.qwen",
                                          "/run/docker.sock",
                                          "/run/docker",
                                          "/run/containerd",
                                          "/run/podman",
                                          "~/.docker/run",
                                          "~/.docker/desktop",
                                          "/run/dbus",
                                          "$XDG_RUNTIME_DIR",
                                          "$SSH_AUTH_SOCK",
                                          "$DOCKER_HOST",
                                          "$DBUS_SESSION_BUS_ADDRESS",
                                          NULL};

static const struct {
    const char *variable;
    const char *const *places;
} providers[] = {
    {"CLAUDE_CODE_USE_BEDROCK", (const char *[]){AWS, NULL}},
    {"CLAUDE_CODE_USE_VERTEX", (const char *[]){GOOGLE, NULL}},
    {"CLAUDE_CODE_USE_FOUNDRY", (const char *[]){AZURE, NULL}},
    {"GOOGLE_GENAI_USE_VERTEXAI", (const char *[]){GOOGLE, NULL}},
};

static const char *const settings[] = {"~/.npmrc",
                                       "$NPM_CONFIG_USERCONFIG",
                                       "~/.yarnrc",
                                       "~/.yarnrc.yml",
                                       "~/.bunfig.toml",
                                       CONFIG "/pip/pip.conf",
                                       "~/.pip/pip.conf",
                                       CONFIG "/uv/uv.toml",
                                       "~/.condarc",
                                       "~/.m2/settings.xml",
                                       GRADLE "/gradle.properties",
                                       CARGO "/config.toml",
                                       "~/.bundle/config",
                                       "~/.nuget/NuGet/NuGet.Config",
                                       "~/.gitconfig",
                                       CONFIG "/git/config",
                                       NULL};
static const char tokens[] =
    "(?i)^[^=<\\n]*(?:_auth|token|password|secret|authident|extraheader)\\w*\"? "
    "*(?:=|:(?!\\S*@))(?!.*\\$\\{).*$|"
    "<(password|passphrase)>[^<$]*</\\1>|<add key=\"\\w*password\"[^>]*>|(?<=://)(?<!ssh://)[^/\\s$]+@";

static const char *get_own(G_GNUC_UNUSED const void *unused, const char *name) {
    return g_getenv(name);
}

const struct environment places_of_user = {get_own, NULL};

/* The path in a socket's address, such as unix:///run/docker.sock or unix:path=/run/bus,guid=1. */
static char *path_in(const char *value) {
    const char *start = g_str_has_prefix(value, "unix:") ? strchr(value, '/') : value;
    return start && *start == '/' ? g_strndup(start, start == value ? strlen(start) : strcspn(start, ",;"))
                                  : NULL;
}

static char *expand(struct environment environment, const char *place) {
    if (*place == '/')
        return g_strdup(place);
    bool has_default = place[1] == '{';
    const char *name = place + 1 + has_default, *end = name + strcspn(name, ":/"),
               *rest = has_default ? strchr(end, '}') + 1 : end;
    g_autofree char *variable = *place == '~' ? g_strdup("HOME") : g_strndup(name, (size_t)(end - name));
    g_autofree char *usual = has_default ? g_strndup(end + 2, (size_t)(rest - end) - 3) : NULL;
    g_autofree char *start = path_in(environment.get(environment.data, variable)
                                         ?: *place == '~' ? g_get_home_dir()
                                                          : "")
                                 ?: usual ? expand(environment, usual)
                                          : NULL;
    g_autofree char *whole = start ? g_strconcat(start, rest, NULL) : NULL;
    return whole ? g_canonicalize_filename(whole, "/") : NULL;
}

static void list(struct environment environment, const char *const *places, GPtrArray *paths) {
    for (; *places; places++) {
        g_autofree char *path = expand(environment, *places);
        if (path && !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

void places_list_caches(struct environment environment, bool whole, GPtrArray *paths) {
    list(environment, caches, paths);
    list(environment, whole ? whole_caches : parts_of_caches, paths);
}

void places_list_credentials(struct environment environment, GPtrArray *paths) {
    list(environment, credentials, paths);
}

void places_list_provider_credentials(struct environment environment, GPtrArray *paths) {
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (text_flag(environment.get(environment.data, providers[i].variable) ?: "no") &&
            g_strcmp0(environment.get(environment.data, providers[i].variable), "0"))
            list(environment, providers[i].places, paths);
}

void places_list_settings(struct environment environment, GPtrArray *paths) {
    list(environment, settings, paths);
}

char *places_without_tokens(const char *path) {
    g_autofree char *text = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return NULL;
    GString *rest = regex_remove_all(regex_constant(tokens), (struct subject){text, size, false});
    return g_string_free(rest, rest->len == size);
}
