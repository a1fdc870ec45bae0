#include "spec/text/pcre.h"

#include "spec/text/escapes.h"
#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <string.h>
#include <sys/mman.h>

enum { WINDOW = 4 << 20, MATCH_LIMIT = 50 * 1000 * 1000, STACK_START = 32 << 10, STACK_LIMIT = 64 << 20 };

struct regex {
    pcre2_code *code;
    char *pattern;
};

pcre2_code *regex_compile(const char *pattern, uint32_t options, uint32_t extra_options, GError **error) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, options & PCRE2_MULTILINE ? PCRE2_NEWLINE_ANYCRLF : PCRE2_NEWLINE_LF);
    pcre2_set_compile_extra_options(context, extra_options);
    int problem;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | options,
                                     &problem, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(problem, cause, sizeof cause);
        g_set_error_literal(error, g_quark_from_static_string("pcre2"), (int)offset, (const char *)cause);
    }
    return code;
}

enum regex_result regex_result_of(int matched) {
    if (matched >= 0)
        return REGEX_MATCH;
    return matched == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
}

struct regex *regex_new(const char *pattern, GError **error) {
    g_autoptr(GError) problem = NULL;
    pcre2_code *code = regex_compile(pattern, PCRE2_MATCH_INVALID_UTF | PCRE2_MULTILINE, 0, &problem);
    if (!code) {
        fail(error,
             "bad regex: %s, at offset %d" HINT "put a backslash before a character to match it literally",
             problem->message, problem->code);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    struct regex *regex = g_new(struct regex, 1);
    *regex = (struct regex){code, g_strdup(pattern)};
    return regex;
}

void regex_free(struct regex *regex) {
    pcre2_code_free(regex->code);
    g_free(regex->pattern);
    g_free(regex);
}

/* Patterns are long and few, so this tells them apart at a fraction of the cost of a hash. */
static guint length_of(const void *pattern) {
    return (guint)strlen(pattern);
}

const struct regex *regex_constant(const char *pattern) {
    static GMutex lock;
    static GHashTable *compiled;
    g_mutex_lock(&lock);
    compiled = compiled ?: g_hash_table_new(length_of, g_str_equal);
    struct regex *regex = g_hash_table_lookup(compiled, pattern);
    if (!regex)
        g_hash_table_insert(compiled, g_strdup(pattern), regex = regex_new(pattern, NULL));
    g_mutex_unlock(&lock);
    g_assert(regex);
    return regex;
}

bool regex_constant_matches(const char *pattern, const char *text) {
    return regex_search(regex_constant(pattern), (struct subject){text, strlen(text), false}, NULL) ==
           REGEX_MATCH;
}

void subject_release(struct subject subject, size_t end) {
    if (subject.mapped)
        madvise((void *)subject.bytes, end - end % WINDOW, MADV_DONTNEED);
}

struct search {
    const pcre2_code *code;
    struct subject subject;
    bool plain;
    pcre2_match_data *match;
    pcre2_match_context *context;
    size_t from; /* where a match may yet start, or where it does */
    int result;
};

/* Searches `bytes` as far as `end`. Returns true if that settles the search. */
static bool search_window(struct search *search, const char *bytes, size_t end, bool last) {
    int result = search->result = pcre2_match(search->code, (PCRE2_SPTR)bytes, end, search->from,
                                              last ? 0 : PCRE2_PARTIAL_HARD, search->match, search->context);
    search->from =
        result >= 0 || result == PCRE2_ERROR_PARTIAL ? pcre2_get_ovector_pointer(search->match)[0] : end;
    return last || (result != PCRE2_ERROR_NOMATCH && result != PCRE2_ERROR_PARTIAL);
}

/* The window is a copy here, which keeps a match that is under way and enough for a lookbehind. */
static void search_stripped(struct search *search) {
    enum { KEPT_BEHIND = 256 << 10 };
    struct plain_reader reader = {.text = search->subject};
    g_autoptr(GString) window = g_string_new(NULL);
    size_t dropped = 0;
    for (search->from = 0;;) {
        plain_read(&reader, MAX(WINDOW, window->len - search->from), window);
        bool last = reader.at == reader.text.size;
        size_t end = last ? window->len : text_character_start(window->str, window->len - 1);
        end = MAX(text_size_less_newlines(window->str, end), search->from);
        if (search_window(search, window->str, end, last))
            break;
        size_t done = search->from - MIN(search->from, KEPT_BEHIND);
        g_string_erase(window, 0, (gssize)done);
        search->from -= done;
        dropped += done;
    }
    reader = (struct plain_reader){.text = search->subject};
    plain_read(&reader, search->result >= 0 ? dropped + search->from : 0, NULL);
    search->from = reader.at;
}

/* Searches a window at a time, so that a log of any size is never resident all at once. Plain text is
 * searched where it lies, until it turns out to need stripping. */
static void search_windows(struct search *search) {
    struct subject subject = search->subject;
    search->from = 0;
    for (size_t end = 0;;) {
        size_t start = end;
        end = MIN(subject.size, end + MAX(WINDOW, end - search->from));
        while (end < subject.size && ((subject.bytes[end] & 0xc0) == 0x80 || subject.bytes[end] == '\n'))
            end++;
        if (search->plain && escapes_any((struct subject){subject.bytes + start, end - start, false})) {
            search_stripped(search);
            return;
        }
        if (search_window(search, subject.bytes, end, end == subject.size))
            return;
        subject_release(subject, search->from);
    }
}

static enum regex_result find(const struct regex *regex, struct subject subject, bool plain, size_t *start) {
    if (!subject.size)
        subject.bytes = "";
    struct search search = {.code = regex->code,
                            .subject = subject,
                            .plain = plain,
                            .match = pcre2_match_data_create(1, NULL),
                            .context = pcre2_match_context_create(NULL)};
    pcre2_set_match_limit(search.context, MATCH_LIMIT);
    search_windows(&search);
    /* Mapping a large stack costs more than most searches do. */
    pcre2_jit_stack *stack = search.result == PCRE2_ERROR_JIT_STACKLIMIT
                                 ? pcre2_jit_stack_create(STACK_START, STACK_LIMIT, NULL)
                                 : NULL;
    if (stack) {
        pcre2_jit_stack_assign(search.context, NULL, stack);
        search_windows(&search);
    }
    if (search.result >= 0 && start)
        *start = search.from;
    pcre2_jit_stack_free(stack);
    pcre2_match_context_free(search.context);
    pcre2_match_data_free(search.match);
    return regex_result_of(search.result);
}

enum regex_result regex_search(const struct regex *regex, struct subject subject, size_t *start) {
    return find(regex, subject, false, start);
}

enum regex_result regex_search_plain(const struct regex *regex, struct subject subject, size_t *start) {
    static const char names_escape[] =
        "\\e|\\\\(?:e|c\\[|0?33|o\\{0*33\\}|x1[bB]|(?:x\\{|N\\{U\\+)0*1[bB]\\})" /* the byte itself */
        "|\\[:cntrl:\\]|\\\\p\\{Cc\\}|-\\\\(?:x1[fF]|037)" /* control characters as a class */
        "|\\\\[^\\e](*SKIP)(*FAIL)";                       /* what a backslash quotes starts nothing */
    return find(regex, subject, !regex_constant_matches(names_escape, regex->pattern), start);
}

static void free_match(void *match) {
    pcre2_match_data_free(match);
}

bool regex_capture(const struct regex *regex, struct subject text, struct subject groups[REGEX_GROUPS]) {
    /* Allocating this would cost more than matching a line does. */
    static GPrivate kept = G_PRIVATE_INIT(free_match);
    pcre2_match_data *match = g_private_get(&kept);
    if (!match)
        g_private_set(&kept, match = pcre2_match_data_create(REGEX_GROUPS, NULL));
    int count = pcre2_match(regex->code, (PCRE2_SPTR)text.bytes, text.size, 0, 0, match, NULL);
    if (count < 0 || !groups)
        return count >= 0;
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
    for (int i = 0; i < REGEX_GROUPS; i++, span += 2)
        groups[i] = (count && i >= count) || span[0] == PCRE2_UNSET
                        ? (struct subject){"", 0, false}
                        : (struct subject){text.bytes + span[0], span[1] - span[0], false};
    return true;
}

GString *regex_remove_all(const struct regex *regex, struct subject subject) {
    GString *out = g_string_new(NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
    size_t from = 0;
    for (; from < subject.size && pcre2_match(regex->code, (PCRE2_SPTR)subject.bytes, subject.size, from,
                                              PCRE2_NOTEMPTY, match, NULL) >= 0;
         from = span[1])
        g_string_append_len(out, subject.bytes + from, (gssize)(span[0] - from));
    pcre2_match_data_free(match);
    return from < subject.size ? g_string_append_len(out, subject.bytes + from, (gssize)(subject.size - from))
                               : out;
}

void regex_append_literal(GString *pattern, const char *text) {
    for (; *text; text++) {
        if (g_ascii_ispunct(*text) || g_ascii_isspace(*text))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *text);
    }
}
