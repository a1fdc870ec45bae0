#include "spec/plan/load_network.h"

#include "spec/plan/expansion.h"
#include "spec/plan/load_command.h"
#include "spec/plan/values.h"

#include <string.h>

#define DEFAULT_READY_TIMEOUT G_TIME_SPAN_MINUTE
enum { MAX_SERVICE_NAME_SIZE = 32 };

void read_network(struct loader *loader, const struct tree *value, void *field) {
    struct network *network = field;
    struct host *hosts = ARENA_NEW(loader->arena, struct host, list_size(value));
    *network = (struct network){.is_stated = true, .is_limited = true, .hosts = hosts};
    if (tree_is_null(value))
        complain(loader, value, "`network` is empty" HINT "write any, none or a list of hosts");
    for (unsigned i = 0; i < list_size(value); i++) {
        const struct tree *item = list_item(value, i);
        const char *text = text_of(loader, item);
        if (!text)
            continue;
        bool is_word = g_str_equal(text, "any") || g_str_equal(text, "none");
        if (is_word && list_size(value) == 1)
            network->is_limited = g_str_equal(text, "none");
        else if (is_word || (value->kind != TREE_LIST && !strpbrk(text, ".:")))
            complain(loader, item,
                     "`network` cannot have '%s' here" HINT "write any, none or a list of hosts", text);
        else if (!host_parse_pattern(text, &hosts[network->n_hosts++]))
            complain(loader, item,
                     "'%s' is no host" HINT "write it like example.com, '*.example.com' or localhost:8080",
                     text);
    }
}

static void require_stated(struct loader *loader, const struct node *node) {
    for (int i = 0; i < node->n_assignments; i++)
        if (node->assignments[i].agent->uses == AGENT_COMMAND)
            complain(loader, node,
                     "node '%s' has `hidden`, so its agent may reach only its provider, and that of '%s' is "
                     "not known" HINT
                     "give the node a `network`: none, the hosts that the agent needs, or any",
                     node->id, node->assignments[i].agent->name);
}

void complete_network(struct loader *loader, struct node *node) {
    const struct expansion *above = node->planner ? node->planner->expansion : NULL;
    struct network none = {0}, policy = loader->plan->fleet.policy.network;
    policy.is_stated = false; /* it only sets a limit, and grants nothing */
    const struct network limits[] = {
        node->role ? node->role->network : none,
        above && above->role ? above->role->network : none,
        above && !tree_get(above->defaults, "network") ? node->planner->network : none,
        policy,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        node->network = network_narrow(loader->arena, node->network, limits[i]);
    if (node_hides_files(node) && !node->network.is_stated)
        require_stated(loader, node);
}

struct draft {
    struct service service;
    bool shell;
};

static void read_port(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, MAX_PORT, field);
}

static void read_ready(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"port", read_port, offsetof(struct readiness, port), 0},
        {"file", read_template, offsetof(struct readiness, file), 0},
        {"matches", read_regex, offsetof(struct readiness, matches), 0},
        {"timeout", read_duration, offsetof(struct readiness, timeout), 0},
    };
    const struct readiness *ready = field;
    if (form_read(loader, &(struct form)FORM("`ready`", keys), value, field) && !ready->port &&
        !ready->file && !ready->matches && !diagnostics_any(loader->diagnostics))
        complain(loader, value, "`ready` waits for nothing" HINT "give it port, file or matches");
}

static void read_run(struct loader *loader, const struct tree *value, void *field) {
    struct draft *draft = field;
    if (draft->shell)
        read_script(loader, value, &draft->service.run);
    else
        read_words(loader, value, "add `shell: true` to the service, or quote it to pass it as text",
                   &draft->service.run);
}

static struct service read_service(struct loader *loader, const struct tree *name, const struct tree *value) {
    static const struct key keys[] = {
        {"shell", read_flag, offsetof(struct draft, shell), 0},
        {"run", read_run, 0, 0},
        {"ready", read_ready, offsetof(struct draft, service.ready), 0},
    };
    struct draft draft = {.service = {.name = name->text, .ready.timeout = DEFAULT_READY_TIMEOUT}};
    size_t size = strspn(name->text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");
    if (!size || size > MAX_SERVICE_NAME_SIZE || name->text[size])
        complain(loader, name, "'%s' cannot name a service" HINT "use 1 to %d letters, digits, - and _",
                 name->text, MAX_SERVICE_NAME_SIZE);
    if (form_read(loader, &(struct form)FORM("a service", keys), value, &draft) && !tree_get(value, "run"))
        complain(loader, value, "the service '%s' has no command" HINT "add `run`", name->text);
    return draft.service;
}

void read_services(struct loader *loader, const struct tree *value, void *field) {
    struct services *services = field;
    if (!expect_map(loader, value, "`services`"))
        return;
    *services = (struct services){ARENA_NEW(loader->arena, struct service, value->count), (int)value->count};
    for (size_t i = 0; i < value->count; i++)
        services->items[i] = read_service(loader, tree_key(value, i), tree_value(value, i));
}
