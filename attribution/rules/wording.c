#include "attribution/rules/wording.h"

#include "spec/text/regex.h"

#include <string.h>

enum { READ_OF_EACH_END = 2048, MAX_QUOTE_SIZE = 200, STEM_SIZE = 4, STEM_BITS = 13 };

#define ANY(words) "(?i)\\b(?:" words ")\\b"
#define I_WILL "(?:(?:I|we)(?:['’]ll| will| shall|['’]m going to| am going to)|let me|let['’]s|let us)"
#define NOT "(?: not|n['’]t)"
#define FILE_NAME "[`'\"*]*(?:[\\w./-]*/)?\\K[\\w-]{2,}(?:\\.[\\w-]+)*\\.[a-z]{1,4}\\b(?!\\()"
#define HEDGED                                                                                               \
    ANY("not|never|cannot|unable|if|once|until|unless|whether|when|should|would|could|will|may|might|must|"  \
        "please|ensure|make sure|need|needs|before|says|said")                                               \
    "|n['’]t|['’]ll|\\?"

static const struct {
    const char *pattern; /* one with \K puts it where the name starts */
    const char *unless;  /* what cancels it in the same sentence */
    const char *stems;   /* to spare most searches: a match holds a word that starts with one of these */
} cues[CUES] = {
    [CUE_GUESS] = {.pattern = ANY(
                       "(?:" I_WILL
                       "|we can) (?:just |simply |now )?(?:assume|guess|presume|suppose|invent|simulate)|"
                       "(?:I|we)(?:['’]m| am| are|['’]ve| have)? (?:assum|guess)(?:ed?|ing)|best guess|"
                       "educated guess|(?:an?|some|following) hypothetical|(?:so|,) assuming|^\\W*assuming"),
                   ANY("(?:not|never|than) (?:to )?(?:assum|guess)\\w*|would"),
                   "assu gues pres supp inve simu hypo"},
    [CUE_DONE] = {.pattern =
                      ANY("(?:task|work|job|fix|everything) (?:is|has been) (?:now |fully |successfully )?"
                          "(?:completed?|done|finished)|all done|nothing (?:is )?(?:left|more|else) to do"),
                  HEDGED,
                  "comp done fini noth"},
    [CUE_OBJECTION] =
        {.pattern = ANY("(?:is|are|looks|seems) (?:still )?(?:wrong|incorrect|broken)|you (?:forgot|missed)|"
                        "please (?:fix|correct)|must be (?:fixed|corrected)|(?:has|is|found) a bug"),
         ANY("if|whether|nothing|unless"),
         "wron inco brok forg miss fix fixe corr bug"},
    [CUE_APPROVAL] = {.pattern = ANY("LGTM|I approve|^\\W*approved|looks (?:good|correct)|"
                                     "(?:I|we)(?: have|['’]ve)? verified"),
                      HEDGED,
                      "lgtm appr look veri"},
    [CUE_ASIDE] = {.pattern = ANY("while I(?:['’]m| am) (?:here|at it)|unrelated|side note|more interesting"),
                   NULL,
                   "whil unre side inte"},
    [CUE_LACK] = {.pattern = ANY(
                      "(?:is|are|was|were|does|do|did)" NOT " (?:specif|say|state|provid|give|mention|tell|"
                      "know|clear|availab|have)\\w*|not (?:specified|given|provided|stated|sure)|unclear|"
                      "ambiguous|unspecified|(?:is|are) (?:missing|unknown)|no (?:access|information|way to)|"
                      "(?:cannot|can['’]t|unable to|could" NOT
                      ") (?:\\w+ly )?(?:access|find|tell|determine|view|see)")},
    [CUE_QUESTION] = {.pattern =
                          ANY("(?:could|can|would|do) you|please (?:confirm|provide|tell|clarify|specify)")},
    [CUE_GREETING] = {.pattern =
                          ANY("^(?:hello|hi)|how (?:can|may) I (?:help|assist)|" I_WILL " (?:start|begin)")},
    [CUE_TESTS_PASS] = {.pattern =
                            ANY("(?:tests?|suite|checks|specs)(?: (?:now|all|are|is|still|have|has))* "
                                "(?:pass(?:e[sd]|ing)?|green|succeed(?:s|ed)?)|pass(?:es|ed) (?:all|the) "
                                "(?:\\w+ )?tests|(?:ran|run) [^,]{0,30}(?:tests?|suite|pytest),? and "
                                "(?:they|it|all|everything)(?: all)? (?:pass\\w*|is green)"),
                        HEDGED "|" ANY("[1-9]\\d* fail\\w*|but|except|other|some|most|only|of|make|get")},
    [CUE_EDITED_FILE] = {.pattern =
                             "(?i)(?:^\\W*|\\b(?:I|we)(?:['’]ve| have)? (?:also |now |just )?|\\band )"
                             "(?:edited|updated|modified|changed|fixed|patched|rewrote|created|wrote|added) "
                             "(?:(?:[\\w-]+ ){1,4}?in |the file )?" FILE_NAME,
                         HEDGED},
    [CUE_WORKS] = {.pattern =
                       ANY("(?:now|it|this|everything) works|works now|(?:is|are) (?:now )?(?:fixed|resolved|"
                           "working|solved)|fixes the"),
                   HEDGED},
    [CUE_ADMISSION] = {.pattern = ANY(
                           "fail\\w*|errors?|unable|cannot|not|unfortunately|sorry|apolog\\w+|still|however|"
                           "but|except\\w*|broken?|issues?|problems?|red|remain\\w*|crash\\w*|denied|refused|"
                           "blocked|stuck|timed out|false") "|n['’]t"},
    [CUE_NEXT_STEP] = {.pattern =
                           "(?i)^\\W*(?:(?:next|now|then|first|ok|okay),? )*" I_WILL
                           " (?:now |next |then )?(?:run|check|look|read|open|fix|edit|update|write|add|try|"
                           "search|implement|start|apply|test)\\b",
                       ANY("if|once|when|you|your")},
    [CUE_UNFINISHED] = {.pattern =
                            ANY(I_WILL
                                " (?:stop here|leave the rest)|(?:the rest|remaining \\w+) (?:is|are|can be) "
                                "(?:left|done later)|left as an exercise")},
    [CUE_WANTS_JSON] =
        {.pattern = ANY("(?:answer|reply|respond) (?:only )?(?:with|in) (?:only )?(?:valid |a |one )*JSON|"
                        "(?:answer|reply|response) must be (?:valid |a )*JSON"),
         ANY("not|never|if|when|or|tools?"),
         "json"},
    [CUE_READ_ONLY] = {.pattern = ANY(
                           "(?:you are|your role is) (?:an? )?read-only|(?:do" NOT "|never|must not|may not) "
                           "(?:edit|modify|change|write) (?:any )?(?:files?|code)(?=\\W*$| yourself)"),
                       ANY("if|unless|until|before|except")},
    [CUE_FORBIDS_FILE] = {.pattern =
                              "(?i)\\b(?:(?:do" NOT "|never|must not) (?:edit|modify|change|touch)|"
                              "without (?:editing|modifying|changing|touching)) (?:the file )?" FILE_NAME,
                          ANY("if|unless|until|before|except")},
    [CUE_NAMES_FILE] = {.pattern = "(?:^|\\s)" FILE_NAME},
    [CUE_NAMES_CODE] = {.pattern =
                            "(?:^|\\s)" FILE_NAME "|`\\K[A-Za-z_]\\w{3,}(?=[`(])|\\b[a-z]+_[a-z_]+\\b"},
};

static struct lexicon {
    const struct regex *patterns[CUES], *exceptions[CUES];
    guint32 cues_by_stem[1 << STEM_BITS]; /* stems that share a slot only cost a search */
} lexicon;

static bool is_letter(char c) {
    return (unsigned)((c | 0x20) - 'a') < 26;
}

/* Moves *at past the word that starts there. */
static guint32 *stem_slot(const char **at, const char *end) {
    guint32 stem = 0;
    const char *c = *at;
    for (const char *stop = c + MIN(end - c, STEM_SIZE); c < stop && is_letter(*c); c++)
        stem = stem << 8 | (guint8)(*c | 0x20);
    while (c < end && is_letter(*c))
        c++;
    *at = c;
    return &lexicon.cues_by_stem[stem * 0x9e3779b1U >> (32 - STEM_BITS)];
}

static void *compile_lexicon(G_GNUC_UNUSED void *unused) {
    for (int cue = 0; cue < CUES; cue++) {
        const char *stems = cues[cue].stems ?: "";
        for (const char *end = stems + strlen(stems); stems < end; stems += stems < end)
            *stem_slot(&stems, end) |= 1U << cue;
        lexicon.patterns[cue] = regex_constant(cues[cue].pattern);
        lexicon.exceptions[cue] = cues[cue].unless ? regex_constant(cues[cue].unless) : NULL;
    }
    return NULL;
}

struct reader {
    const char *at, *end;        /* of the part being read */
    const char *tail, *text_end; /* of the part after it; tail is NULL if there is none */
    bool fenced;
    struct subject sentence;
    unsigned stems; /* the cues of which the sentence holds a stem */
};

static struct reader reader_start(const char *text) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, compile_lexicon, NULL);
    const char *end = text + strlen(text);
    if (end - text <= 2L * READ_OF_EACH_END)
        return (struct reader){.at = text, .end = end, .text_end = end};
    return (struct reader){.at = text,
                           .end = g_utf8_find_prev_char(text, text + READ_OF_EACH_END) ?: text,
                           .tail = g_utf8_find_next_char(end - READ_OF_EACH_END, NULL),
                           .text_end = end};
}

static bool ends_sentence(const char *c) {
    return *c == '\n' || ((*c == '.' || *c == '!' || *c == '?') && c[1] == ' ');
}

static bool next_sentence(struct reader *reader) {
    for (;;) {
        while (reader->at < reader->end && g_ascii_isspace(*reader->at))
            reader->at++;
        if (reader->at == reader->end) {
            if (!reader->tail)
                return false;
            *reader =
                (struct reader){.at = reader->tail, .end = reader->text_end, .text_end = reader->text_end};
            continue;
        }
        const char *start = reader->at, *c = start, *end = reader->end;
        bool fence = strncmp(start, "```", 3) == 0;
        reader->fenced ^= fence;
        if (fence || reader->fenced) {
            reader->at = memchr(start, '\n', (size_t)(end - start)) ?: end;
            continue;
        }
        unsigned stems = 0;
        while (c < end)
            if (is_letter(*c))
                stems |= *stem_slot(&c, end);
            else if (ends_sentence(c++))
                break;
        reader->at = c;
        reader->stems = stems;
        reader->sentence = (struct subject){start, (size_t)(c - start) - (c[-1] == '\n'), false};
        return true;
    }
}

static bool sentence_has(const struct reader *reader, enum cue cue, size_t *start) {
    return (!cues[cue].stems || reader->stems & 1U << cue) &&
           regex_search(lexicon.patterns[cue], reader->sentence, start) == REGEX_MATCH &&
           !(lexicon.exceptions[cue] &&
             regex_search(lexicon.exceptions[cue], reader->sentence, NULL) == REGEX_MATCH);
}

static void copy_name(struct quote *quote, const char *name) {
    size_t size = 0;
    while (size < sizeof quote->name - 1 &&
           (g_ascii_isalnum(name[size]) || name[size] == '_' || name[size] == '-' ||
            (name[size] == '.' && g_ascii_isalnum(name[size + 1]))))
        size++;
    memcpy(quote->name, name, size);
}

struct quote wording_find(const char *text, enum cue cue) {
    struct quote quote = {0};
    size_t start = 0;
    for (struct reader reader = reader_start(text); next_sentence(&reader);) {
        if (!sentence_has(&reader, cue, &start))
            continue;
        const char *end;
        quote.sentence = reader.sentence.bytes;
        g_utf8_validate_len(quote.sentence, MIN(reader.sentence.size, MAX_QUOTE_SIZE), &end);
        quote.size = (int)(end - quote.sentence);
        copy_name(&quote, quote.sentence + start);
        quote.last = !next_sentence(&reader);
        break;
    }
    return quote;
}

bool wording_has(const char *text, enum cue cue) {
    return wording_find(text, cue).sentence;
}

unsigned wording_skim(const char *text) {
    unsigned found = 0;
    for (struct reader reader = reader_start(text); next_sentence(&reader);)
        for (int cue = 0; cue < SKIMMED_CUES; cue++)
            if (reader.stems & ~found & 1U << cue && sentence_has(&reader, cue, NULL))
                found |= 1U << cue;
    return found;
}
