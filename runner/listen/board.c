#include "runner/listen/board.h"

#include "runner/listen/result.h"

enum { MAX_PAUSE_SECONDS = 60, MAX_DOUBLINGS = 16 };

struct board {
    const struct bus_log *log;
    const struct bus_settings *settings;
    const char *author;
    size_t seen;
    GQueue pending;      /* the facts of interest that are not known to be over, oldest first */
    GHashTable *results; /* by the id of their parent */
    GHashTable *spent;   /* the facts that were given as such */
    const struct fact *registration;
};

struct board *board_new(const struct bus_log *log, const struct bus_settings *settings, const char *author) {
    struct board *board = g_new(struct board, 1);
    *board = (struct board){log, settings, author, .results = g_hash_table_new(g_str_hash, g_str_equal),
                            .spent = g_hash_table_new(NULL, NULL)};
    return board;
}

void board_free(struct board *board) {
    g_queue_clear(&board->pending);
    g_hash_table_unref(board->results);
    g_hash_table_unref(board->spent);
    g_free(board);
}

const char *board_result_type(const struct bus_settings *settings) {
    return settings->publishes.count ? settings->publishes.items[0] : TYPE_PASSED;
}

static const json_t *mark_of(const struct fact *fact) {
    return json_object_get(json_object_get(fact->json, "payload"), TRY_MARK);
}

static bool begins_try(const struct fact *fact) {
    return fact_ref(fact, "claim_of") && json_is_true(mark_of(fact));
}

/* The seq of the claim that began the author's latest try, or 0. */
static gint64 latest_try(const struct board *board, const char *id, const char *author) {
    const GPtrArray *about = bus_log_about(board->log, id);
    for (guint i = about ? about->len : 0; i-- > 0;) {
        const struct fact *fact = about->pdata[i];
        if (begins_try(fact) && g_str_equal(fact->author, author))
            return fact->seq;
    }
    return 0;
}

/* Results are left out, or workers with wide interests would answer each other for ever. */
static bool is_of_interest(const struct board *board, const struct fact *fact) {
    const struct bus_settings *settings = board->settings;
    if (fact_is_mechanical(fact) || g_str_equal(fact->author, board->author) ||
        g_str_equal(fact->type, TYPE_FAILED) || g_str_equal(fact->type, board_result_type(settings)) ||
        strings_have(settings->publishes, fact->type))
        return false;
    for (int i = 0; i < settings->interests.count; i++)
        if (g_pattern_match_simple(settings->interests.items[i], fact->type))
            return true;
    return false;
}

void board_catch_up(struct board *board) {
    for (const struct fact *fact; (fact = bus_log_at(board->log, board->seen)); board->seen++) {
        const char *parent = fact_ref(fact, "parent");
        if (is_of_interest(board, fact))
            g_queue_push_tail(&board->pending, (void *)fact);
        else if (g_str_equal(fact->type, FACT_REGISTRY) && g_str_equal(fact->author, board->author))
            board->registration = fact;
        else if (parent && g_str_equal(fact->type, board_result_type(board->settings)) &&
                 result_is_of_a_passed_try(json_object_get(fact->json, "payload")) &&
                 latest_try(board, parent, fact->author))
            g_hash_table_insert(board->results, (void *)parent, (void *)fact);
    }
}

const struct fact *board_result(const struct board *board, const char *id) {
    return g_hash_table_lookup(board->results, id);
}

const struct fact *board_registration(const struct board *board) {
    return board->registration;
}

struct tries {
    gint64 count;
    double failed_at; /* when the last one was given up, or 0 */
};

/* A try counts unless its worker took it back, so one that killed its worker counts too. */
static struct tries tries_before(const struct board *board, const char *id, gint64 seq) {
    const GPtrArray *about = bus_log_about(board->log, id);
    struct tries tries = {0};
    g_autoptr(GHashTable) trying = about ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    for (guint i = 0; about && i < about->len; i++) {
        const struct fact *fact = about->pdata[i];
        if (begins_try(fact) && fact->seq < seq) {
            g_hash_table_add(trying, (void *)fact->author);
            tries.count++;
        } else if (fact_ref(fact, "release_of") && g_hash_table_remove(trying, fact->author)) {
            if (json_is_false(mark_of(fact)))
                tries.count--;
            else
                tries.failed_at = fact->received;
        }
    }
    return tries;
}

bool board_has_tried(const struct board *board, const char *id) {
    return latest_try(board, id, board->author);
}

gint64 board_earlier_tries(const struct board *board, const char *id) {
    return tries_before(board, id, latest_try(board, id, board->author)).count;
}

bool board_is_in_a_loop(const struct board *board, const struct fact *fact) {
    int rounds = 0;
    for (const struct fact *parent;
         rounds < MAX_ROUNDS && (parent = bus_log_find(board->log, fact_ref(fact, "parent"))) &&
         parent->seq < fact->seq;
         fact = parent)
        rounds += g_str_equal(parent->type, board_result_type(board->settings));
    return rounds == MAX_ROUNDS;
}

static double pause_after(const struct board *board, gint64 tries) {
    double poll = (double)board->settings->poll / G_USEC_PER_SEC;
    return MIN(poll * (1 << CLAMP(tries, 0, MAX_DOUBLINGS)), MAX_PAUSE_SECONDS);
}

const struct fact *board_next(struct board *board, struct fold_rules rules, double now, bool *is_spent) {
    for (GList *link = board->pending.head, *next; link; link = next) {
        const struct fact *fact = link->data;
        next = link->next;
        struct lifecycle life = fold_lifecycle(board->log, fact->id, rules, now);
        if (life.state == FACT_RESOLVED || life.state == FACT_DEAD)
            g_queue_delete_link(&board->pending, link);
        /* A claim of our own is from before a restart. */
        if (life.state != FACT_OPEN && !lifecycle_is(life, FACT_CLAIMED, board->author))
            continue;
        struct tries tries =
            board_result(board, fact->id) ? (struct tries){0} : tries_before(board, fact->id, G_MAXINT64);
        *is_spent = tries.count >= board->settings->max_tries || board_is_in_a_loop(board, fact);
        if (*is_spent ? g_hash_table_add(board->spent, (void *)fact)
                      : now >= tries.failed_at + pause_after(board, tries.count))
            return fact;
    }
    return NULL;
}
