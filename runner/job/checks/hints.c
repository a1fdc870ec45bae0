#include "runner/job/checks/hints.h"

static const char lacks_credentials[] =
    "docker\\.sock|podman\\.sock|[Dd]ocker daemon|connect to (?:the )?bus|(?:connect|connection) to (?:your "
    "authentication )?agent|"
    "Permission denied \\(publickey|Host key verification failed|could not read "
    "Username|\\bE401\\b|ENEEDAUTH|401 (?:Unauthorized|Client Error)|"
    "Unable to locate credentials|DefaultCredentialsError|[Nn]o secret key|no basic auth credentials|"
    "/\\.(?:ssh|aws|azure|kube|gnupg|docker|netrc|pypirc|git-credentials|pgpass)\\b";
static const char lacks_route[] =
    "(?i)network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|could not resolve host";
static const char lacks_server[] = "(?i)connection refused|ECONNREFUSED|connect to server";
static const char manifests[] =
    "(?:\\A|/)(?:package(?:-lock)?\\.json|yarn\\.lock|pnpm-lock\\.yaml|requirements[^/"
    "]*\\.txt|pyproject\\.toml|setup\\.(?:py|cfg)|"
    "Pipfile|(?:poetry|uv)\\.lock|Gemfile|composer\\.json|mix\\.exs|pubspec\\.yaml|go\\.mod|Cargo\\.toml)\\z";

static bool changes_a_manifest(const struct change *change) {
    for (size_t i = 0; change && i < change->edits.count; i++)
        if (regex_constant_matches(manifests, change->edits.items[i].path))
            return true;
    return false;
}

const char *hints_for_failure(const struct execution *execution, const char *output) {
    if (!execution->workspace || execution->refused_host)
        return NULL;
    if (execution->proxy && output &&
        (regex_constant_matches(lacks_route, output) ||
         (!execution->node->services.count && regex_constant_matches(lacks_server, output))))
        return "under `network` or `services`, a workspace has its own localhost and reaches other hosts "
               "only through an HTTP proxy; "
               "to use a server on this machine, list it under `network` as localhost:PORT";
    if (output && regex_constant_matches(lacks_credentials, output))
        return "a workspace has none of your credentials or sockets; if this needs one, list its path under "
               "the fleet's `policy.readable`";
    if (output && regex_constant_matches("Read-only file system|EROFS", output))
        return "a workspace can write only its project, temporary folders and caches; if this needs another "
               "place, list it under the fleet's `policy.writable`";
    if (!execution->node->setup.count && changes_a_manifest(execution->job->attempt->change))
        return "the change edits a package manifest, and what the agent installed is not kept; give the node "
               "a `setup`, such as `npm install`";
    return NULL;
}
