#include "attribution/blame/wording.h"

#include <string.h>

enum { CUE_BITS = 12, MAX_PARTICULAR_BITS = 15, IN_TASK = -1, LETTER = 1, DIGIT = 2, CAPITAL = 4 };

static const struct {
    enum cue cue;
    const char *words;
} cue_words[] = {
    {CUE_GUESS,
     "assume assumed assuming assumption suppose guess hypothetical simulate simulated placeholder "
     "dummy mock approximate approximately estimate estimated probably likely"},
    {CUE_INTENT, "will ll let please should next plan"},
};

struct vocabulary {
    guint8 classes[256];
    struct {
        guint32 word;
        guint32 cue;
    } cues[1 << CUE_BITS];
    int particular_bits;
    struct particular {
        guint32 word;
        int origin;
    } particulars[];
};

static guint32 extend(guint32 word, guchar byte) {
    return word * 33 + (byte | 0x20);
}

static guint32 slot_of(guint32 word, int bits) {
    return word * 0x9e3779b1 >> (32 - bits);
}

/* The word's slot, or the empty one where it would go. */
static guint32 cue_slot(const struct vocabulary *vocabulary, guint32 word) {
    guint32 slot = slot_of(word, CUE_BITS);
    while (vocabulary->cues[slot].word && vocabulary->cues[slot].word != word)
        slot = (slot + 1) % G_N_ELEMENTS(vocabulary->cues);
    return slot;
}

static void learn_cues(struct vocabulary *vocabulary, enum cue cue, const char *words) {
    for (const char *at = words; *at; at += *at == ' ') {
        guint32 word = 0;
        for (; *at && *at != ' '; at++)
            word = extend(word, *at);
        guint32 slot = cue_slot(vocabulary, word);
        vocabulary->cues[slot].word = word;
        vocabulary->cues[slot].cue = cue;
    }
}

static void note_particular(struct vocabulary *vocabulary, guint32 word, bool figure, int index,
                            struct wording *wording) {
    struct particular *known = &vocabulary->particulars[slot_of(word, vocabulary->particular_bits)];
    if (known->word != word) {
        *known = (struct particular){word, index};
        wording->new_figures += figure;
    }
    if (known->origin != IN_TASK)
        wording->origins[wording->n_origins++ % MAX_BORROWED] = known->origin;
}

/* Whether a capital at `word` is there for a name's sake, not to open a sentence or a line. */
static bool within_sentence(const guchar *text, const guchar *word) {
    return word - text >= 2 && word[-1] != '\n' && !(word[-1] == ' ' && strchr(".!?-#\n ", word[-2]));
}

static void read_words(struct vocabulary *vocabulary, const char *bytes, size_t size, int index,
                       struct wording *wording) {
    const guint8 *classes = vocabulary->classes;
    const guchar *text = (const guchar *)bytes, *end = text + size;
    for (const guchar *at = text; at < end; at++) {
        guint8 class = classes[*at];
        if (!class)
            continue;
        const guchar *start = at;
        guint32 word = 0;
        for (; at < end && classes[*at]; at++)
            word = extend(word, *at);
        wording->cues |= vocabulary->cues[cue_slot(vocabulary, word)].cue;
        if (class != LETTER && at - start > 1 && (class == DIGIT || within_sentence(text, start)))
            note_particular(vocabulary, word, class == DIGIT, index, wording);
        if (at == end)
            break;
    }
    for (const char *tick = bytes; (tick = memchr(tick, '`', bytes + size - tick)); tick++)
        if (g_str_has_prefix(tick, "```"))
            wording->cues |= CUE_CODE;
}

static void read_ends(struct vocabulary *vocabulary, const char *text, size_t size, int index,
                      struct wording *wording) {
    size_t head = MIN(size, WORDING_END), tail = MIN(size - head, WORDING_END);
    wording->cues = 0;
    wording->new_figures = wording->n_origins = 0;
    read_words(vocabulary, text, tail < WORDING_END ? size : head, index, wording);
    if (tail == WORDING_END)
        read_words(vocabulary, text + size - tail, tail, index, wording);
    wording->n_origins = MIN(wording->n_origins, MAX_BORROWED);
}

struct vocabulary *vocabulary_new(const struct trace *trace) {
    int bits = MIN((int)g_bit_storage(trace_length(trace)) + 10, MAX_PARTICULAR_BITS);
    struct vocabulary *vocabulary = g_malloc0(sizeof *vocabulary + (sizeof(struct particular) << bits));
    vocabulary->particular_bits = bits;
    for (int byte = 0; byte < 256; byte++)
        vocabulary->classes[byte] = g_ascii_isdigit(byte)                   ? DIGIT
                                    : g_ascii_isupper(byte)                 ? CAPITAL
                                    : g_ascii_islower(byte) || byte >= 0x80 ? LETTER
                                                                            : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cue_words); i++)
        learn_cues(vocabulary, cue_words[i].cue, cue_words[i].words);
    read_ends(vocabulary, trace->task, strlen(trace->task), IN_TASK, &(struct wording){0});
    return vocabulary;
}

void wording_read(struct vocabulary *vocabulary, const struct trace *trace, int index,
                  struct wording *wording) {
    const struct step *step = trace_step(trace, index);
    read_ends(vocabulary, step->text, trace->kept ? strlen(step->text) : step->size, index, wording);
}
