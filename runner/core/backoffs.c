#include "runner/core/backoffs.h"

#define FIRST_BACKOFF (500 * G_TIME_SPAN_MILLISECOND)
#define MAX_BACKOFF G_TIME_SPAN_MINUTE

struct sleeper {
    const struct node *node;
    gint64 wake_at;
};

struct backoffs {
    GRand *random;
    GSequence *sleepers; /* the first to wake first */
};

struct backoffs *backoffs_new(guint32 seed) {
    return g_memdup2(&(struct backoffs){g_rand_new_with_seed(seed), g_sequence_new(g_free)},
                     sizeof(struct backoffs));
}

void backoffs_free(struct backoffs *backoffs) {
    g_sequence_free(backoffs->sleepers);
    g_rand_free(backoffs->random);
    g_free(backoffs);
}

static int by_waking(const void *left, const void *right, G_GNUC_UNUSED void *unused) {
    const struct sleeper *a = left, *b = right;
    return (a->wake_at > b->wake_at) - (a->wake_at < b->wake_at) ?: (a->node > b->node) - (a->node < b->node);
}

/* Doubles each time, less up to half, so that nodes that failed together don't return together. */
void backoffs_add(struct backoffs *backoffs, const struct node *node, gint64 retry, gint64 now) {
    gint64 ceiling = MIN(FIRST_BACKOFF << CLAMP(retry - 1, 0, 20), MAX_BACKOFF);
    struct sleeper sleeper = {
        node, now + (gint64)((double)ceiling * g_rand_double_range(backoffs->random, 0.5, 1))};
    g_sequence_insert_sorted(backoffs->sleepers, g_memdup2(&sleeper, sizeof sleeper), by_waking, NULL);
}

static const struct sleeper *first_of(const struct backoffs *backoffs) {
    return g_sequence_is_empty(backoffs->sleepers)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(backoffs->sleepers));
}

const struct node *backoffs_next(struct backoffs *backoffs, gint64 now) {
    const struct sleeper *first = first_of(backoffs);
    const struct node *node = first && first->wake_at <= now ? first->node : NULL;
    if (node)
        g_sequence_remove(g_sequence_get_begin_iter(backoffs->sleepers));
    return node;
}

gint64 backoffs_wake_time(const struct backoffs *backoffs) {
    const struct sleeper *first = first_of(backoffs);
    return first ? first->wake_at : 0;
}
