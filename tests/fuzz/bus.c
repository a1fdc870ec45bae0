/* Any log can be folded. The fold agrees with the rules as the protocol words them, one claim at a time. */
#include "tests/fuzz/fuzz.h"

#include "runner/bus/causation.h"
#include "runner/bus/fold.h"
#include "runner/bus/roster.h"

static void drop(GPtrArray *claims, double now, double timeout, const char *author) {
    for (guint i = claims->len; i-- > 0;) {
        const struct fact *claim = claims->pdata[i];
        if (now > claim->received + timeout || g_strcmp0(claim->author, author) == 0)
            g_ptr_array_remove_index(claims, i);
    }
}

static const char *holder(const GPtrArray *claims) {
    return claims->len ? ((const struct fact *)claims->pdata[0])->author : NULL;
}

static struct lifecycle fold_slowly(const struct bus_log *log, const struct fact *target,
                                    struct fold_rules rules, double now) {
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    for (size_t i = 0; i < bus_log_size(log); i++) {
        const struct fact *fact = bus_log_at(log, i);
#define NAMES(ref) (g_strcmp0(fact_ref(fact, ref), target->id) == 0)
        if (g_str_equal(fact->type, FACT_TOMBSTONE) && NAMES("tombstones")) {
            if (rules.protocol == 2 || g_str_equal(fact->author, target->author))
                return (struct lifecycle){.state = FACT_DEAD};
        } else if (NAMES("claim_of")) {
            drop(claims, fact->received, rules.claim_timeout, NULL);
            g_ptr_array_add(claims, (void *)fact);
        } else if (NAMES("release_of")) {
            drop(claims, fact->received, rules.claim_timeout, fact->author);
        } else if (NAMES("resolves")) {
            drop(claims, fact->received, rules.claim_timeout, NULL);
            if (claims->len ? g_str_equal(holder(claims), fact->author) : rules.protocol == 2)
                return (struct lifecycle){.state = FACT_RESOLVED, .owner = holder(claims)};
        }
    }
    drop(claims, now, rules.claim_timeout, NULL);
    return (struct lifecycle){.state = claims->len ? FACT_CLAIMED : FACT_OPEN, .owner = holder(claims)};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(json_t) facts = fact_parse((const char *)data, size);
    g_autoptr(BusLog) log = bus_log_new();
    for (size_t i = 0; i < json_array_size(facts); i++)
        bus_log_add(log, json_array_get(facts, i));
    if (!bus_log_size(log))
        return 0;
    const struct fact *target = bus_log_find(log, bus_log_at(log, 0)->id);
    double now = bus_log_last(log)->received;
    for (struct fold_rules rules = {2, 4}; rules.protocol <= 3; rules.protocol++) {
        struct lifecycle expected = fold_slowly(log, target, rules, now);
        g_assert(lifecycle_is(fold_lifecycle(log, target->id, rules, now), expected.state, expected.owner));
        json_decref(roster_list(log, rules.protocol, now));
    }
    json_decref(causation_trace(log, target->id));
    return 0;
}
