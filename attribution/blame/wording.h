/* wording.h: what the words of a trace's steps show, from one pass over the ends of each. A particular is a
 * number or a capitalised word within a sentence: the names and figures that an answer is made of. */
#pragma once

#include "spec/trace/trace.h"

/* No more is read of each end of a step than our own runs keep, so both kinds of trace look alike. */
enum { WORDING_END = 768, MAX_BORROWED = 32 };

enum cue { CUE_GUESS = 1, CUE_INTENT = 2, CUE_CODE = 4 };

struct wording {
    unsigned cues;   /* of enum cue */
    int new_figures; /* numbers that neither the task nor an earlier step held */
    int n_origins;
    int origins[MAX_BORROWED]; /* for its last particulars that the task lacks: the step that first held each
                                */
};

/* Remembers where each particular first came up. It has a fixed size, so a long trace forgets some. */
struct vocabulary;

/* The caller frees it with g_free. */
struct vocabulary *vocabulary_new(const struct trace *trace);
/* Steps must be read in order. */
void wording_read(struct vocabulary *vocabulary, const struct trace *trace, int index,
                  struct wording *wording);
