#include "attribution/blame.h"

#include "attribution/blame/features.h"

#include <math.h>

/* A feature is given as a reason if it makes a step about a tenth likelier than the average one. */
enum { SCORE_UNIT = FEATURE_UNIT * FEATURE_UNIT, LEAST_REASON = SCORE_UNIT / 10 };

struct ranking {
    const struct trace *trace;
    struct candidates candidates;
    double *odds; /* by row, against the likeliest */
    double total;
    gint64 sums[FEATURES];
};

static void weigh(struct ranking *ranking) {
    double best = -INFINITY;
    for (int i = 0; i < ranking->candidates.count; i++) {
        const gint16 *values = ranking->candidates.rows[i].values;
        int score = 0;
        for (int feature = 0; feature < FEATURES; feature++) {
            score += feature_meanings[feature].weight * values[feature];
            ranking->sums[feature] += values[feature];
        }
        ranking->odds[i] = score;
        best = MAX(best, score);
    }
    for (int i = 0; i < ranking->candidates.count; i++) {
        ranking->odds[i] = exp((ranking->odds[i] - best) / SCORE_UNIT);
        ranking->total += ranking->odds[i];
    }
}

static int likeliest_agent(const struct ranking *ranking) {
    g_autofree double *odds = g_new0(double, ranking->candidates.n_agents);
    for (int i = 0; i < ranking->candidates.count; i++)
        odds[ranking->candidates.rows[i].agent] += ranking->odds[i];
    int best = 0;
    for (int agent = 1; agent < ranking->candidates.n_agents; agent++)
        if (odds[agent] > odds[best])
            best = agent;
    return best;
}

static bool place_is_taken(const struct blame *blame, const struct step *step) {
    for (int i = 0; i < blame->count; i++)
        if (blame->suspects[i].step->at == step->at)
            return true;
    return false;
}

/* The likeliest row at a new place, of `agent` unless that is -1; the earliest of equals; or -1. */
static int likeliest_row(const struct ranking *ranking, const struct blame *blame, int agent) {
    int best = -1;
    for (int i = 0; i < ranking->candidates.count; i++) {
        const struct candidate *row = &ranking->candidates.rows[i];
        if ((best < 0 || ranking->odds[i] > ranking->odds[best]) && (agent < 0 || row->agent == agent) &&
            !place_is_taken(blame, trace_step(ranking->trace, row->step)))
            best = i;
    }
    return best;
}

static void give_reasons(const struct ranking *ranking, const struct candidate *row, const char **reasons) {
    bool given[FEATURES] = {0};
    for (int i = 0; i < MAX_REASONS; i++) {
        gint64 most = LEAST_REASON;
        int weightiest = -1;
        for (int feature = 0; feature < FEATURES; feature++) {
            const struct feature_meaning *meaning = &feature_meanings[feature];
            gint64 excess = row->values[feature] - ranking->sums[feature] / ranking->candidates.count;
            const char *phrase = excess > 0 ? meaning->more : meaning->less;
            if (phrase && !given[feature] && excess * meaning->weight > most) {
                most = excess * meaning->weight;
                weightiest = feature;
                reasons[i] = phrase;
            }
        }
        if (weightiest >= 0)
            given[weightiest] = true;
    }
    if (!reasons[0])
        reasons[0] =
            ranking->candidates.count > 1 ? "nothing sets it apart" : "it is the only step of an agent";
}

struct blame blame_trace(const struct trace *trace) {
    struct blame blame = {0};
    struct candidates candidates = candidates_of(trace);
    g_autofree struct candidate *rows = candidates.rows;
    if (!candidates.count)
        return blame;
    g_autofree double *odds = g_new(double, candidates.count);
    struct ranking ranking = {.trace = trace, .candidates = candidates, .odds = odds};
    weigh(&ranking);
    int row = likeliest_row(&ranking, &blame, likeliest_agent(&ranking));
    for (; row >= 0 && blame.count < MAX_SUSPECTS; row = likeliest_row(&ranking, &blame, -1)) {
        struct suspect *suspect = &blame.suspects[blame.count++];
        suspect->step = trace_step(trace, rows[row].step);
        suspect->confidence = odds[row] / ranking.total;
        give_reasons(&ranking, &rows[row], suspect->reasons);
    }
    return blame;
}
