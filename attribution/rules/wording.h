/* wording.h: what a text says, as far as set phrases in English show. It reads a bounded part of each end of
 * the text, a sentence at a time, and skips fenced code. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum cue {
    /* Those that wording_skim looks for. */
    CUE_GUESS,
    CUE_DONE,
    CUE_OBJECTION,
    CUE_APPROVAL,
    CUE_ASIDE,

    SKIMMED_CUES,
    CUE_LACK = SKIMMED_CUES,
    CUE_QUESTION,
    CUE_GREETING,
    CUE_TESTS_PASS,
    CUE_EDITED_FILE,
    CUE_WORKS,
    CUE_ADMISSION,
    CUE_NEXT_STEP,
    CUE_UNFINISHED,
    CUE_WANTS_JSON,
    CUE_READ_ONLY,
    CUE_FORBIDS_FILE,
    CUE_NAMES_FILE,
    CUE_NAMES_CODE,
    CUES,
};

struct quote {
    const char *sentence; /* within the text, so not terminated; NULL if the cue is not there */
    int size;
    bool last;      /* no sentence follows */
    char name[100]; /* for a cue about a file or a piece of code: its name, less any folder */
};

/* The arguments for "%.*s". */
#define QUOTED(quote) (quote).size, (quote).sentence

/* The first sentence with this cue. */
struct quote wording_find(const char *text, enum cue cue);
bool wording_has(const char *text, enum cue cue);
/* A bit for each of the first group's cues that the text has. Quick enough for every message of a trace. */
unsigned wording_skim(const char *text);
