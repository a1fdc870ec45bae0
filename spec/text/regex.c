#include "spec/text/pcre.h"

#include "spec/text/failure.h"

#include <string.h>
#include <sys/mman.h>

enum { WINDOW = 4 << 20, MATCH_LIMIT = 50 * 1000 * 1000, STACK_START = 32 << 10, STACK_LIMIT = 64 << 20 };

struct regex {
    pcre2_code *code;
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
    regex->code = code;
    return regex;
}

void regex_free(struct regex *regex) {
    pcre2_code_free(regex->code);
    g_free(regex);
}

const struct regex *regex_constant(const char *pattern) {
    static GMutex lock;
    static GHashTable *compiled;
    g_mutex_lock(&lock);
    compiled = compiled ?: g_hash_table_new(g_str_hash, g_str_equal);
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

/* Searches a window at a time, so that a log of any size is never resident all at once. */
static int search_windows(const pcre2_code *code, struct subject subject, pcre2_match_data *match,
                          pcre2_match_context *context) {
    size_t from = 0, end = 0;
    for (;;) {
        end = MIN(subject.size, end + MAX(WINDOW, end - from));
        while (end < subject.size && ((subject.bytes[end] & 0xc0) == 0x80 || subject.bytes[end] == '\n'))
            end++;
        bool last = end == subject.size;
        int result = pcre2_match(code, (PCRE2_SPTR)subject.bytes, end, from, last ? 0 : PCRE2_PARTIAL_HARD,
                                 match, context);
        if (last || (result != PCRE2_ERROR_NOMATCH && result != PCRE2_ERROR_PARTIAL))
            return result;
        from = result == PCRE2_ERROR_PARTIAL ? pcre2_get_ovector_pointer(match)[0] : end;
        if (subject.mapped)
            madvise((void *)subject.bytes, from - from % WINDOW, MADV_DONTNEED);
    }
}

enum regex_result regex_search(const struct regex *regex, struct subject subject, size_t *start) {
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(context, MATCH_LIMIT);
    if (!subject.size)
        subject.bytes = "";
    int result = search_windows(regex->code, subject, match, context);
    /* Mapping a large stack costs more than most searches do. */
    pcre2_jit_stack *stack =
        result == PCRE2_ERROR_JIT_STACKLIMIT ? pcre2_jit_stack_create(STACK_START, STACK_LIMIT, NULL) : NULL;
    if (stack) {
        pcre2_jit_stack_assign(context, NULL, stack);
        result = search_windows(regex->code, subject, match, context);
    }
    if (result >= 0 && start)
        *start = pcre2_get_ovector_pointer(match)[0];
    pcre2_jit_stack_free(stack);
    pcre2_match_context_free(context);
    pcre2_match_data_free(match);
    return regex_result_of(result);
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
