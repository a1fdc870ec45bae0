#include "runner/bus/fold.h"

const char *const fact_state_names[] = {"open", "claimed", "resolved", "dead"};

/* Claims leave lazily, so that a fact with many of them costs no more than sorting them. */
struct claims {
    GQueue in_order;
    GSequence *by_time;   /* those that have not expired; under 2.0 the bus's clock may step back */
    GHashTable *expired;  /* a set of claims */
    GHashTable *releases; /* each author's latest */
    double timeout;
};

static int compare_times(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    const struct fact *one = a, *other = b;
    return (one->received > other->received) - (one->received < other->received);
}

static void expire(struct claims *claims, double now) {
    while (!g_sequence_is_empty(claims->by_time)) {
        GSequenceIter *first = g_sequence_get_begin_iter(claims->by_time);
        struct fact *claim = g_sequence_get(first);
        if (now <= claim->received + claims->timeout)
            return;
        g_hash_table_add(claims->expired, claim);
        g_sequence_remove(first);
    }
}

static const struct fact *first_live(struct claims *claims) {
    for (const struct fact *claim; (claim = g_queue_peek_head(&claims->in_order));) {
        const struct fact *release = g_hash_table_lookup(claims->releases, claim->author);
        if (!g_hash_table_contains(claims->expired, claim) && !(release && release->seq > claim->seq))
            return claim;
        g_queue_pop_head(&claims->in_order);
    }
    return NULL;
}

static bool refers(const struct fact *fact, const char *ref, const char *id) {
    return g_strcmp0(fact_ref(fact, ref), id) == 0;
}

static struct lifecycle replay(struct claims *claims, const struct bus_log *log, const char *id, int protocol,
                               double now) {
    const GPtrArray *about = bus_log_about(log, id);
    const struct fact *target = bus_log_find(log, id);
    for (guint i = 0; i < about->len; i++) {
        struct fact *fact = about->pdata[i];
        if (g_str_equal(fact->type, FACT_TOMBSTONE) && refers(fact, "tombstones", id)) {
            if (protocol == 2 || (target && g_str_equal(target->author, fact->author)))
                return (struct lifecycle){FACT_DEAD, NULL, fact};
            continue;
        }
        expire(claims, fact->received);
        if (refers(fact, "claim_of", id)) {
            g_queue_push_tail(&claims->in_order, fact);
            g_sequence_insert_sorted(claims->by_time, fact, compare_times, NULL);
        } else if (refers(fact, "release_of", id)) {
            g_hash_table_insert(claims->releases, (void *)fact->author, fact);
        } else {
            const struct fact *claim = first_live(claims);
            if (claim ? g_str_equal(claim->author, fact->author) : protocol == 2)
                return (struct lifecycle){FACT_RESOLVED, claim ? claim->author : NULL, fact};
        }
    }
    expire(claims, now);
    const struct fact *claim = first_live(claims);
    return claim ? (struct lifecycle){FACT_CLAIMED, claim->author, claim} : (struct lifecycle){0};
}

struct lifecycle fold_lifecycle(const struct bus_log *log, const char *id, struct fold_rules rules,
                                double now) {
    if (!bus_log_about(log, id))
        return (struct lifecycle){0};
    struct claims claims = {G_QUEUE_INIT, g_sequence_new(NULL), g_hash_table_new(NULL, NULL),
                            g_hash_table_new(g_str_hash, g_str_equal), rules.claim_timeout};
    struct lifecycle lifecycle = replay(&claims, log, id, rules.protocol, now);
    g_queue_clear(&claims.in_order);
    g_sequence_free(claims.by_time);
    g_hash_table_unref(claims.expired);
    g_hash_table_unref(claims.releases);
    return lifecycle;
}
