/* reader.h: reads one runner's lines by a table of rules. What it gathers is a *run*, which counts for
 * nothing until a line leaves no doubt that the runner is there. */
#pragma once

#include "spec/text/json.h"
#include "verify/results/account.h"

/* A reader is in one mode, which is a bit. A dialect's own are FIRST_MODE and those above it. */
enum { IDLE = 1, FIRST_MODE = 2, ANY_MODE = 0xffff, AWAKE = ANY_MODE & ~IDLE };
enum { MAX_DEPTH = 32, DIALECT_STATE_SIZE = 128 };

struct reader;

/* The first rule that fits reads the line. Blank lines, and spaces at the end of one, are never seen. */
struct rule {
    unsigned modes;
    const char *pattern;                                /* matched at the start of the line */
    void (*read)(struct reader *reader, char **groups); /* may be NULL; an unused group is "" */
    unsigned next;                                      /* the mode to take before `read`, or 0 to stay */
};

struct dialect {
    struct runner runner;
    const struct rule *rules; /* ends with one that has no pattern */
    unsigned quoting;         /* the modes in which no other runner's reader gets the lines */
    /* Finishes a run whose last line could not be known for the last. May be NULL. */
    void (*close)(struct reader *reader);
};

extern const struct dialect pytest_dialect, unittest_dialect, tap_dialect, node_dialect, jest_dialect,
    vitest_dialect, mocha_dialect, go_dialect, cargo_dialect, ctest_dialect, gtest_dialect, surefire_dialect;

struct reader {
    const struct dialect *dialect;
    GPtrArray *patterns;
    struct account *account;
    GHashTable *notes; /* a title to a GQueue of entries: failures whose tests have yet to be named */
    json_t *backlog;   /* an object, for lines that must wait for their turn */
    size_t doubtful;   /* about how many bytes were gathered with no run begun */

    /* The run. All of it is cleared when it ends. */
    unsigned mode;
    bool has_begun, has_counts;
    gint64 counts[TEST_STATUSES], repeats; /* as for account_add_run */
    GPtrArray *entries;
    GHashTable *by_name;       /* the latest entry of each name in `suite` */
    struct entry *current;     /* the one that these lines are about, or NULL */
    char *suite, *title;       /* the suite of new entries, and a name that waits for its verdict */
    char *headings[MAX_DEPTH]; /* the suites around a nested test */
    gint64 state[DIALECT_STATE_SIZE / sizeof(gint64)];
};

/* The dialect's own part of the run, which starts as zeros. */
#define READER_STATE(reader, type)                                                                           \
    ({                                                                                                       \
        G_STATIC_ASSERT(sizeof(type) <= DIALECT_STATE_SIZE);                                                 \
        (type *)(void *)(reader)->state;                                                                     \
    })

void reader_init(struct reader *reader, const struct dialect *dialect);
/* `line` is UTF-8. */
void reader_feed(struct reader *reader, struct subject line);
/* Ends the reading, and gives up the account. */
struct account *reader_end(struct reader *reader);

/* Ends any run that is under way. If it had begun, it is unfinished. The mode is kept. */
void reader_restart(struct reader *reader);
/* The same, and then a new run has begun. */
void reader_begin(struct reader *reader, char **groups);
/* Adds the run to the account: by `counts` if it has them, or else by its entries. */
void reader_finish(struct reader *reader, char **groups);
/* Forgets the run. */
void reader_discard(struct reader *reader);
/* Forgets all but the first `count` entries. The rest must have been added in the present suite. */
void reader_keep_first(struct reader *reader, guint count);

/* Each of these makes its entry the current one. */
struct entry *reader_add(struct reader *reader, const char *name, enum test_status status);
/* Adds an entry unless the run has one of that name. A failure outweighs any other status. */
struct entry *reader_merge(struct reader *reader, const char *name, enum test_status status);
struct entry *reader_find(struct reader *reader, const char *name);
void reader_note(struct reader *reader, const char *title);
/* Gives `entry` the place and the message of the oldest note with that title. */
void reader_apply_note(struct reader *reader, const char *title, struct entry *entry);

void reader_set(char **field, const char *text);
/* Sets the heading at `depth`, or none if `text` is NULL, and forgets the deeper ones. */
void reader_set_heading(struct reader *reader, size_t depth, const char *text);
/* The headings above `depth` and then `name`, to be freed. */
char *reader_nested_name(const struct reader *reader, size_t depth, const char *separator, const char *name);

gint64 reader_number(const char *digits);
/* The sum of the numbers that stand before one of `words`, as in "2 failed, 1 passed". */
gint64 reader_tally(const char *summary, const char *words);
void reader_set_counts(struct reader *reader, gint64 passed, gint64 failed, gint64 skipped);
gint64 reader_count_load_errors(const struct reader *reader);

/* Rules that many dialects have. They apply groups 1 and 2 to the current entry. */
void read_message(struct reader *reader, char **groups);
void read_place(struct reader *reader, char **groups);
void read_frame(struct reader *reader, char **groups);
void read_nothing_more(struct reader *reader, char **groups);

/* node:test has two reporters, which share these. */
#define NODE_TOTAL "(pass|fail|cancelled|skipped|todo) (\\d+)$"
void node_read_total(struct reader *reader, char **groups);
/* Tells a test from a file that is reported as one. */
void node_classify(struct entry *entry, bool saw_assertion);

/* What the lines of `output` say in these dialects. */
struct test_results *output_read(struct subject output, const struct dialect *const *dialects, size_t count);
