/* The signals that steps give by recurring: loops, forgotten work and restarts. */
#include "attribution/signals.h"

#include <string.h>

enum {
    LOOP_TURNS = 3,
    SHORTEST_MESSAGE = 40,
    SHORTEST_REPORT = 500,
    OPENING_STEPS = 3,
    LEAST_PROGRESS = 4,
    READ_OF_A_RESULT = 512
};

/* Two runs of one test differ in their timings, so decimals and milliseconds are left out. */
static guint64 hash_less_timings(const char *text) {
    size_t size = strlen(text);
    guint64 hash = 0;
    for (const char *c = text + size - MIN(size, READ_OF_A_RESULT); *c;) {
        const char *number = c;
        while (g_ascii_isdigit(*c) || (c > number && *c == '.'))
            c++;
        if (c > number && (memchr(number, '.', (size_t)(c - number)) || *c == 'm' || *c == 's'))
            continue;
        for (c += c == number; number < c; number++)
            hash = hash * 131 + (guint8)*number;
    }
    return hash;
}

/* A call with its result, a message with the reply of another, or a long report, which is its own result. */
struct move {
    guint64 key;
    const struct step *step, *reply;
    const struct move *previous; /* the same move, the last time */
    int turn;                    /* 1 the first time */
};

static const struct step *reply_to(const struct outline *outline, const struct step *step) {
    if (step->kind == STEP_CALL)
        return outline_result(outline, step);
    if (!step_is_speech(step) || step->thought || step->size < SHORTEST_MESSAGE)
        return NULL;
    if (step->size >= SHORTEST_REPORT && !step->to)
        return step;
    const struct step *next = step + 1;
    while (next < outline->end && next->thought)
        next++;
    return next < outline->end && next->kind != STEP_CALL && !(step_is_speech(next) && same_agent(step, next))
               ? next
               : NULL;
}

/* Returns how many there are. */
static int list_moves(const struct outline *outline, struct move *moves) {
    g_autoptr(GHashTable) latest = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct move *move = moves;
    for (const struct step *step = outline->begin; step < outline->end; step++) {
        const struct step *reply = reply_to(outline, step);
        if (!reply)
            continue;
        bool timed = step->exercises && (reply->failed || reply->size <= READ_OF_A_RESULT);
        guint64 outcome = timed ? hash_less_timings(reply->text) : reply->hash;
        *move = (struct move){.key = step->hash * 31 + outcome + (step->agent ? g_str_hash(step->agent) : 0),
                              .step = step,
                              .reply = reply};
        move->previous = g_hash_table_lookup(latest, move);
        move->turn = move->previous ? move->previous->turn + 1 : 1;
        g_hash_table_add(latest, move++);
    }
    return (int)(move - moves);
}

/* `first` to `last` are all moves that were made before. `next` is the new one after them, or NULL. */
static void judge_stretch(struct findings *findings, const struct move *first, const struct move *last,
                          const struct move *next) {
    const struct move *most = first;
    bool waited = false;
    for (const struct move *move = first; move <= last; move++) {
        most = move->turn > most->turn ? move : most;
        waited |= next && next->step->hash == move->step->hash; /* the same call gave something new */
    }
    bool within = most->previous >= first; /* so nothing new came between two of its repeats */
    if (most->turn < LOOP_TURNS || waited || !(within || step_is_speech(most->step)) ||
        result_is_transient(most->reply))
        return;
    bool long_loop = last - first + 1 >= LOOP_TURNS;
    struct signal *signal = signal_raise(findings, FM_1_3, !long_loop ? 0.55 : next ? 0.7 : 0.85);
    signal_cite_step(signal, most->previous->step, "it repeated a step, and got the same result");
    signal_cite(signal, most->step->at, "that made %d times", most->turn);
}

static void find_loops(struct findings *findings, const struct move *moves, int count) {
    for (int i = 0, first = 0; i <= count; i++) {
        if (i < count && moves[i].previous)
            continue;
        if (first < i)
            judge_stretch(findings, &moves[first], &moves[i - 1], i < count ? &moves[i] : NULL);
        first = i + 1;
    }
}

/* Reading a file again after a compaction is sound, so it takes a repeated edit to name the mode. */
static void find_forgotten_work(struct findings *findings, const struct move *moves, int count) {
    enum { LEAST_REDONE = 3 };
    const struct step *compaction = NULL, *seen = findings->outline->begin;
    int redone = 0;
    for (const struct move *move = moves; move < moves + count; move++) {
        for (; seen < move->step; seen++)
            if (seen->kind == STEP_COMPACTION)
                compaction = seen, redone = 0;
        if (!move->previous || !step_follows(compaction, move->previous->step) || move->reply->failed)
            continue;
        if (!move->step->edits && ++redone != LEAST_REDONE)
            continue;
        struct signal *signal = signal_raise(findings, FM_1_4, move->step->edits ? 0.72 : 0.4);
        signal_cite_step(signal, move->step, "it did finished work again");
        signal_cite(signal, compaction->at, "its history had been compacted here");
        signal_cite(signal, move->previous->step->at, "it had first done that work here");
    }
}

void find_repetition(struct findings *findings) {
    g_autofree struct move *moves = g_new(struct move, trace_length(findings->trace) + 1);
    int count = list_moves(findings->outline, moves);
    find_loops(findings, moves, count);
    find_forgotten_work(findings, moves, count);
}

static const struct step *next_of_agents(const struct outline *outline, const struct step *step) {
    while (step < outline->end && !step_is_agents(step))
        step++;
    return step;
}

/* How many of the opening steps recur from `again` on. A call counts only if its result recurs too. */
static int recurring_steps(const struct outline *outline, const struct step *opening,
                           const struct step *again) {
    int count = 0;
    for (; count < OPENING_STEPS && again < outline->end && again->hash == opening->hash; count++) {
        const struct step *then = outline_result(outline, opening), *now = outline_result(outline, again);
        if (then && now && then->hash != now->hash)
            break;
        opening = next_of_agents(outline, opening + 1);
        again = next_of_agents(outline, again + 1);
    }
    return count;
}

void find_reset(struct findings *findings) {
    const struct outline *outline = findings->outline;
    const struct step *opening = next_of_agents(outline, outline->begin), *again = opening;
    int progress = 0;
    /* What recurs after a compaction is a loss of history. */
    while (++again < outline->end && again->kind != STEP_COMPACTION &&
           !(step_is_agents(again) && again->hash == opening->hash))
        progress += step_is_agents(again);
    if (again >= outline->end || again->kind == STEP_COMPACTION || progress < LEAST_PROGRESS)
        return;
    int count = recurring_steps(outline, opening, again);
    bool greets = step_is_speech(opening) && wording_has(opening->text, CUE_GREETING);
    if (count < OPENING_STEPS && !greets)
        return;
    struct signal *signal = signal_raise(findings, FM_2_1, count == OPENING_STEPS ? 0.72 : 0.55);
    signal_cite_step(signal, again, "it began again from its opening");
    signal_cite(signal, opening->at, "it had opened the same way here, %d steps before", progress + 1);
}
