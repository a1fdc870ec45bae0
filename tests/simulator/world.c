#include "tests/simulator/world.h"

#include "runner/core/change_graph.h"
#include "spec/text/arena.h"

#include <stdio.h>

#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))

enum { CLASH_ODDS = 7, SHARING_ODDS = 3 };

#define SHARED_FILE "changelog"

/* A node's latest work. */
struct books {
    gint64 change;     /* its seq, or 0 */
    json_t *bases;     /* the seq of each change under it, or NULL */
    int checks_passed; /* on it */
    gint64
        approved; /* the seq of the work that a person last approved; for a command, not 0 if it may start */
    bool is_still_good; /* it was finished, and nothing since has spoken against it */
};

struct world {
    guint32 seed;
    const char *text;
    struct arena *arena;
    GPtrArray *journal;
    GHashTable *books; /* by node */
    GHashTable *tree;  /* the seq of each change in it → its node */
    gint64 spent;
    gint64 shared;    /* the seq of the last change to land with SHARED_FILE, or 0 */
    gint64 shared_at; /* and of the event before its landing */
};

struct world *world_new(guint32 seed, const char *text) {
    return g_memdup2(&(struct world){seed, text, arena_new(), g_ptr_array_new_with_free_func(g_free),
                                     g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(NULL, NULL),
                                     0, 0, 0},
                     sizeof(struct world));
}

void world_free(struct world *world) {
    g_hash_table_unref(world->tree);
    g_hash_table_unref(world->books);
    g_ptr_array_unref(world->journal);
    arena_free(world->arena);
    g_free(world);
}

void world_fail(const struct world *world, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("%s", world->text);
    for (guint i = 0; i < world->journal->len; i++)
        g_printerr("%s\n", (const char *)world->journal->pdata[i]);
    g_printerr("seed %u: %s\n", world->seed, message);
    _Exit(1);
}

const GPtrArray *world_journal(const struct world *world) {
    return world->journal;
}

static struct books *books_of(const struct world *world, const char *id) {
    if (!g_hash_table_contains(world->books, id))
        g_hash_table_insert(world->books, (void *)arena_string(world->arena, id),
                            ARENA_NEW(world->arena, struct books, 1));
    return g_hash_table_lookup(world->books, id);
}

/* What follows a node, or reviews it, may be paid for again once the node has worked again. */
static void void_followers(const struct world *world, const struct plan *plan, const struct node *node) {
    g_autofree bool *follows = plan_dependents(plan, node);
    for (int i = 0; i < plan->n_nodes; i++)
        if (follows[i] || plan->nodes[i].owner == node)
            books_of(world, plan->nodes[i].id)->is_still_good = false;
}

static bool is_rejection(const struct event *event) {
    if (event->type == EVENT_NODE_RESET)
        return event->node_reset.kind == RESET_REVISE || event->node_reset.kind == RESET_RERUN;
    return event->type == EVENT_NODE_REMOVED ||
           (event->type == EVENT_NODE_FINISHED && event->node_finished.problem.code == ERROR_VERIFY_FAILED) ||
           (event->type == EVENT_NODE_FINISHED && event->node_finished.problem.code == ERROR_CONFLICT);
}

static void keep_books(struct world *world, const struct plan *plan, const struct event *event) {
    struct books *books = books_of(world, event->node);
    const struct node *node = plan_find(plan, event->node);
    if (event->type == EVENT_CHANGED) {
        *books = (struct books){
            .change = event->seq,
            .approved = node && node->prompt ? 0 : books->approved,
            .bases = arena_adopt(world->arena, json_copy(json_object_get(event->changed.data, "builds_on")),
                                 (GDestroyNotify)json_delete)};
    } else if (event->type == EVENT_WORK_FINISHED) {
        books->is_still_good = !event->work_finished.problem.code;
        books->checks_passed = 0;
    } else if (event->type == EVENT_ATTEMPT_RESUMED) {
        books->checks_passed = 0;
    } else if (event->type == EVENT_CHECK_FINISHED && event->check_finished.occasion == OCCASION_VERIFY) {
        books->checks_passed += event->check_finished.status == STATUS_PASSED;
        books->is_still_good &= event->check_finished.status == STATUS_PASSED;
    } else if (event->type == EVENT_APPROVAL_ANSWERED) {
        books->approved = event->approval_answered.status == STATUS_PASSED ? books->change ?: 1 : 0;
    } else if (is_rejection(event)) {
        books->is_still_good = false;
        if (event->type == EVENT_NODE_FINISHED)
            void_followers(world, plan, node);
    } else if (event->type == EVENT_ATTEMPT_STARTED) {
        void_followers(world, plan, node);
    }
}

void world_append(struct world *world, const struct plan *plan, const struct event *event) {
    GString *line = g_string_new(NULL);
    event_encode(event, line);
    g_ptr_array_add(world->journal, g_string_free(line, false));
    if (event->node)
        keep_books(world, plan, event);
}

static bool clashes(const struct world *world, const char *victim, const char *culprit) {
    guint mixed = (g_str_hash(victim) * 31 + g_str_hash(culprit) * 131 + world->seed) * 2654435761U;
    return !g_str_equal(victim, culprit) && (mixed >> 16) % CLASH_ODDS == 0;
}

static bool is_absent(const struct job *job, gint64 seq) {
    for (guint i = 0; job->probe.absent && i < job->probe.absent->len; i++)
        if (((const struct change *)job->probe.absent->pdata[i])->seq == seq)
            return true;
    return false;
}

bool world_breaks_checks(const struct world *world, const struct job *job) {
    GHashTableIter tree;
    g_hash_table_iter_init(&tree, world->tree);
    for (void *seq, *node; g_hash_table_iter_next(&tree, &seq, &node);)
        if (clashes(world, job->node->id, node) && !is_absent(job, GPOINTER_TO_INT(seq)))
            return true;
    for (guint i = 0; i < job->layers->len; i++) {
        const struct change *layer = job->layers->pdata[i];
        if (layer->edits.count && clashes(world, job->node->id, layer->node))
            return true;
    }
    return false;
}

static bool is_worth_keeping(const struct world *world, const struct run_state *state,
                             const struct books *books) {
    for (size_t i = 0; i < json_array_size(books->bases); i++) {
        const struct change *base = state_change(state, json_integer_value(json_array_get(books->bases, i)));
        const struct books *author = books_of(world, base->node);
        if (base->status != CHANGE_LANDED &&
            (author->change != base->seq || !is_worth_keeping(world, state, author)))
            return false;
    }
    return books->is_still_good;
}

static bool follows_a_failure(const struct core_config *config, const struct node *node) {
    g_autofree bool *ancestors = plan_ancestors(config->plan, node);
    for (int i = 0; i < config->plan->n_nodes; i++)
        if (ancestors[i] && !config->plan->nodes[i].allow_failure &&
            state_node(config->state, config->plan->nodes[i].id)->status != STATUS_PASSED)
            return true;
    return false;
}

void world_start_job(struct world *world, const struct core_config *config, const struct job *job) {
    const struct node *node = job->node;
    if (job->kind != JOB_ATTEMPT)
        return;
    REQUIRE(world, node->prompt || node_find_approval(node) < 0 || books_of(world, node->id)->approved,
            "%s starts unapproved", node->id);
    for (const struct node *other = config->plan->nodes;
         node->lock && other < config->plan->nodes + config->plan->n_nodes; other++) {
        const struct attempt_state *attempt = state_node(config->state, other->id)->attempt;
        REQUIRE(world, other == node || !other->lock || !attempt || attempt->finished,
                "%s and %s hold one lock", node->id, other->id);
    }
    REQUIRE(world,
            !job->assignment || (node->expansion && follows_a_failure(config, node)) ||
                !is_worth_keeping(world, config->state, books_of(world, node->id)),
            "the finished work of %s is paid for twice", node->id);
    for (int i = 0; i < node->n_needs; i++) {
        const char *need = config->plan->nodes[node->needs[i]].id;
        REQUIRE(world, state_node(config->state, need)->status > STATUS_RUNNING,
                "%s starts before %s is over", node->id, need);
    }
}

static void require_checked(const struct world *world, const struct core_config *config,
                            const struct change *change) {
    const struct node *node = plan_find(config->plan, change->node);
    const struct books *books = books_of(world, node->id);
    REQUIRE(world, books->change == change->seq && books->checks_passed >= node->verify.count && !node->trial,
            "the change of %s lands unchecked", node->id);
    REQUIRE(world, !node->prompt || node_find_approval(node) < 0 || books->approved == change->seq,
            "the change of %s lands unapproved", node->id);
    for (size_t i = 0; i < json_array_size(change->builds_on); i++) {
        const struct change *base =
            state_change(config->state, json_integer_value(json_array_get(change->builds_on, i)));
        const struct node *author = plan_find(config->plan, base->node);
        bool took_turns = node->prompt && author && (author->prompt || checks_look_at_files(node->verify)) &&
                          !change_graph_follows(config->plan, change, author);
        REQUIRE(world,
                !base->edits.count || took_turns || base->commit ||
                    g_hash_table_contains(world->tree, GINT_TO_POINTER(base->seq)),
                "the change of %s lands without its base", node->id);
    }
    g_autofree bool *follows = plan_dependents(config->plan, node);
    for (const struct node *other = config->plan->nodes; other < config->plan->nodes + config->plan->n_nodes;
         other++)
        REQUIRE(world,
                !follows[plan_index(config->plan, other)] || other->kind == NODE_REVIEW ||
                    !node_gives_verdict(other) ||
                    state_node(config->state, other->id)->status == STATUS_PASSED,
                "the change of %s lands without the approval of %s", node->id, other->id);
}

/* Only a command may break the checks of a node that it follows, or of one that ran in the tree. A node is
 * not held to blame for a check that such a command breaks as well. */
static bool may_break(const struct core_config *config, const struct node *node, const struct node *author) {
    g_autofree bool *ancestors = plan_ancestors(config->plan, author);
    return !author->prompt && (ancestors[plan_index(config->plan, node)] ||
                               !state_node(config->state, node->id)->attempt->change);
}

static bool is_broken_anyway(const struct world *world, const struct core_config *config,
                             const struct node *node) {
    for (guint i = 0; i < config->state->landable->len; i++) {
        const struct change *change = config->state->landable->pdata[i];
        const struct node *author = plan_find(config->plan, change->node);
        if (change->edits.count && author && clashes(world, node->id, author->id) &&
            may_break(config, node, author))
            return true;
    }
    return false;
}

static void require_harmless(const struct world *world, const struct core_config *config, const char *victim,
                             const char *culprit) {
    const struct node *node = plan_find(config->plan, victim), *author = plan_find(config->plan, culprit);
    if (!node || !author || !checks_look_at_files(node->verify) || !clashes(world, victim, culprit))
        return;
    REQUIRE(world,
            state_node(config->state, victim)->status != STATUS_PASSED ||
                is_broken_anyway(world, config, node),
            "the change of %s lands, and breaks the checks of %s", culprit, victim);
}

const char *world_path(const struct world *world, const struct node *node) {
    return node->prompt && (g_str_hash(node->id) + world->seed) % SHARING_ODDS == 0 ? SHARED_FILE : node->id;
}

static bool is_shared(const struct change *change) {
    return edits_find(change->edits, SHARED_FILE);
}

static bool has_seen_shared(const struct world *world, const struct change *change) {
    return change->seq > world->shared_at || change_builds_on(change, &(struct change){.seq = world->shared});
}

GArray *world_fit(const struct world *world, const GPtrArray *changes) {
    GArray *conflicts = g_array_new(false, false, sizeof(struct conflict));
    const struct change *last = NULL;
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        bool is_orphan = false;
        for (guint j = 0; j < conflicts->len; j++)
            is_orphan |= change_builds_on(change, g_array_index(conflicts, struct conflict, j).change);
        if (is_orphan || !is_shared(change) ||
            g_hash_table_contains(world->tree, GINT_TO_POINTER(change->seq)))
            continue;
        if (last ? change_builds_on(change, last) : has_seen_shared(world, change))
            last = change;
        else
            g_array_append_val(conflicts, ((struct conflict){change, SHARED_FILE, last}));
    }
    return conflicts;
}

void world_deliver(struct world *world, const struct core_config *config, const GPtrArray *changes) {
    const struct change *change = changes->pdata[changes->len - 1];
    REQUIRE(world, !change->commit, "the change of %s gets a second branch", change->node);
    require_checked(world, config, change);
    for (guint i = 0; i + 1 < changes->len; i++) {
        const struct change *base = changes->pdata[i];
        REQUIRE(world, change_graph_follows(config->plan, change, plan_find(config->plan, base->node)),
                "the branch of %s has the work of %s, which it does not need", change->node, base->node);
    }
}

void world_land(struct world *world, const struct core_config *config, const GPtrArray *changes) {
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        require_checked(world, config, change);
        REQUIRE(world,
                !is_shared(change) || has_seen_shared(world, change) ||
                    g_hash_table_contains(world->tree, GINT_TO_POINTER(change->seq)),
                "the change of %s overwrites another", change->node);
        if (is_shared(change) && change->seq > world->shared) {
            world->shared = change->seq;
            world->shared_at = config->state->seq;
        }
        GHashTableIter tree;
        g_hash_table_iter_init(&tree, world->tree);
        for (void *other; g_hash_table_iter_next(&tree, NULL, &other);) {
            require_harmless(world, config, change->node, other);
            require_harmless(world, config, other, change->node);
        }
        g_hash_table_insert(world->tree, GINT_TO_POINTER(change->seq),
                            (void *)arena_string(world->arena, change->node));
    }
}

void world_spend(struct world *world, const struct plan *plan, gint64 tokens) {
    world->spent += tokens;
    REQUIRE(world, !plan->budget.tokens || world->spent <= plan->budget.tokens, "the budget is overspent");
}

void world_end_run(const struct world *world, const struct core_config *config, bool is_halted, bool passed) {
    bool is_waiting = false;
    for (guint i = 0; i < config->state->nodes->len; i++)
        is_waiting |= !is_halted && state_awaits_answer(config->state->nodes->pdata[i]);
    for (const struct node *node = config->plan->nodes; node < config->plan->nodes + config->plan->n_nodes;
         node++) {
        const struct node_state *state = state_node(config->state, node->id);
        const struct change *change = state_accepted_change(state);
        REQUIRE(world, node->kind == NODE_REVIEW || state->status > STATUS_RUNNING || is_waiting,
                "%s never ends", node->id);
        if (!passed || is_halted || node->owner)
            continue;
        GHashTableIter tree;
        g_hash_table_iter_init(&tree, world->tree);
        for (void *author; state->attempt && g_hash_table_iter_next(&tree, NULL, &author);)
            require_harmless(world, config, node->id, author);
        REQUIRE(world,
                !change || !change->edits.count || config->plan->land != LAND_BRANCHES || change->commit,
                "the run passes, but %s has no branch", node->id);
        REQUIRE(world, state->status == STATUS_PASSED || node->allow_failure,
                "the run passes, but %s does not", node->id);
        REQUIRE(world,
                !change || !change->edits.count || config->plan->land != LAND_TREE ||
                    g_hash_table_contains(world->tree, GINT_TO_POINTER(change->seq)),
                "the run passes, but the work of %s is not in the tree", node->id);
    }
}
