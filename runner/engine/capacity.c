#include "runner/engine/capacity.h"

#include "runner/process/supervisor.h"
#include "runner/store/history.h"

void capacity_share_out(struct core_config *config, int jobs) {
    const struct plan *plan = config->plan;
    gint64 most = plan->may_grow ? NODE_LIMIT : plan->n_nodes,
           agents = plan->may_grow ? AGENT_KINDS * DEFAULT_SLOTS : 0;
    gint64 usual = plan->fleet.launcher ? plan->fleet.launcher->slots : 0;
    gint64 wanted = MIN(jobs ?: plan->concurrency ?: usual ?: (gint64)g_get_num_processors(), most);
    config->agents_unmetered = !jobs && !plan->concurrency;
    for (guint i = 0; i < plan->fleet.agents->len; i++)
        agents += MIN(((const struct agent *)plan->fleet.agents->pdata[i])->slots, most);
    agents = config->agents_unmetered && plan->has_agents ? MIN(agents, most) : 0;
    /* Where open files are short, both give way alike. */
    int room = supervisor_make_room((int)(wanted + agents));
    config->jobs = (int)MAX(wanted * room / MAX(wanted + agents, 1), 1);
    config->agents = agents ? MAX(room - config->jobs, 1) : room;
}

struct estimates {
    const struct plan *plan;
    gint64 *durations;
};

static bool note_duration(void *data, const char *id, gint64 duration) {
    const struct estimates *estimates = data;
    const struct node *node = plan_find(estimates->plan, id);
    if (!node || estimates->durations[plan_index(estimates->plan, node)])
        return false;
    estimates->durations[plan_index(estimates->plan, node)] = CLAMP(duration, 1, G_TIME_SPAN_DAY);
    return true;
}

gint64 *capacity_durations(const struct core_config *config, const struct run_folder *folder) {
    const struct plan *plan = config->plan;
    if (config->jobs == 1 || plan->n_nodes <= config->jobs)
        return NULL;
    struct estimates estimates = {plan, g_new0(gint64, (size_t)plan->n_nodes)};
    history_durations(folder, json_text(config->state->request, "plan"), plan->n_nodes, note_duration,
                      &estimates);
    return estimates.durations;
}
