/* diagnostics.h: the errors found in a plan, each with its place. Loading goes on after an error,
 * so that one pass reports them all. Only the command line prints them. */
#pragma once

#include "spec/text/failure.h"
#include "spec/text/mask.h"

struct source {
    const char *name; /* as the user would write it */
    const char *path; /* absolute */
    const char *text;
    bool made_up;  /* by us, and named like "(ask)": a place in it would mean nothing to the user */
    GBytes *bytes; /* as written */
};

struct place {
    const struct source *source; /* NULL for what came from the command line */
    int line, column;            /* from 1 */
};

/* The place of the byte at `offset` in the text. */
struct place place_at(const struct source *source, size_t offset);

typedef struct diagnostics Diagnostics;

struct diagnostics *diagnostics_new(void);
void diagnostics_free(struct diagnostics *diagnostics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)

/* The message should end in a HINT. The same message at the same place is shown once, whichever cell of a
 * matrix it names. Returns false. */
bool diagnose(struct diagnostics *diagnostics, struct place at, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool diagnostics_any(const struct diagnostics *diagnostics);
/* Repeats included. */
guint diagnostics_count(const struct diagnostics *diagnostics);
/* True once more errors would not be shown, so that nobody spends time on their hints. */
bool diagnostics_full(const struct diagnostics *diagnostics);

void diagnostics_mask(struct diagnostics *diagnostics, const struct mask *mask);

/* The first error on one line, with its hint. */
char *diagnostics_first(const struct diagnostics *diagnostics);
/* All errors in file order, each with its source line and a caret. */
char *diagnostics_render(struct diagnostics *diagnostics);
