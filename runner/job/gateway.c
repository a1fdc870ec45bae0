#include "runner/job/gateway.h"

#include "runner/store/files.h"

enum { MAX_REFUSALS = 100 };

struct gateway {
    struct execution *execution;
    struct network network;
    bool is_heard;
    struct network_namespace namespace;
    GError *lack; /* why there is none */
    GHashTable *refused;
};

struct gateway *gateway_new(struct execution *execution, bool hides_files, bool is_heard) {
    const struct node *node = execution->node;
    /* The hidden files may be public somewhere. */
    struct network network =
        hides_files && !node->network.is_stated ? (struct network){.is_limited = true} : node->network;
    if (!node->isolated || !(network.is_limited || node->services.count))
        return NULL;
    struct gateway gateway = {execution, network, is_heard, .namespace = {-1, -1},
                              .refused =
                                  arena_adopt(execution->arena, g_hash_table_new(g_str_hash, g_str_equal),
                                              (GDestroyNotify)g_hash_table_unref)};
    return arena_copy(execution->arena, &gateway, sizeof gateway);
}

void gateway_prepare(struct gateway *gateway, const struct workspace *workspace) {
    gateway->namespace.user = workspace_user_namespace(workspace);
    network_create(&gateway->namespace, &gateway->lack);
}

static void on_refusal(void *data, const struct host *host) {
    struct gateway *gateway = data;
    struct execution *execution = gateway->execution;
    g_autofree char *name = host_format(host);
    if (!gateway->is_heard || g_hash_table_size(gateway->refused) == MAX_REFUSALS ||
        g_hash_table_contains(gateway->refused, name))
        return;
    execution->refused_host = arena_string(execution->arena, name);
    g_hash_table_add(gateway->refused, (void *)execution->refused_host);
    execution_record(execution,
                     &(struct event){.type = EVENT_CONNECTION_REFUSED, .connection_refused.text = name});
}

static bool allow_hosts(struct proxy *proxy, struct network network, GError **error) {
    for (int i = 0; i < network.n_hosts; i++)
        if (!proxy_allow(proxy, &network.hosts[i], error))
            return false;
    return network.is_limited || proxy_allow(proxy, &(struct host){"*", 0}, error);
}

void gateway_open(struct gateway *gateway) {
    struct execution *execution = gateway->execution;
    g_autoptr(GError) lack = g_steal_pointer(&gateway->lack);
    if (lack && gateway->network.is_limited)
        execution_fail(execution, ERROR_POLICY_DENIED,
                       "this machine cannot hold it to its `network`: %s" HINT
                       "run it where `fleetrun doctor` finds namespaces, or set `network: any`",
                       lack->message);
    if (lack)
        return;
    g_autoptr(GError) error = NULL;
    execution->proxy = proxy_new(
        (struct proxy_settings){gateway->namespace, execution->node->services.count, on_refusal, gateway},
        &error);
    if (!execution->proxy || !allow_hosts(execution->proxy, gateway->network, &error))
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", error->message);
}

void gateway_close(struct gateway *gateway) {
    g_clear_pointer(&gateway->execution->proxy, proxy_free);
    descriptor_close(&gateway->namespace.fd);
}
