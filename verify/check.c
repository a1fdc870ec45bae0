#include "verify/check.h"

#include "spec/text/escapes.h"
#include "spec/text/slug.h"
#include "spec/text/text.h"
#include "verify/evidence.h"
#include "verify/review.h"

#include <string.h>

G_GNUC_PRINTF(3, 4) static void refuse(struct verdict *verdict, const char *clause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    verdict->clause = clause;
    verdict->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

/* Whether the text holds a secret, as it is or once it is `plain`. */
static bool holds_secret(const struct mask *mask, struct subject text, const GString *plain) {
    return mask_finds(mask, text) || (plain && mask_finds(mask, subject_of(plain)));
}

static char *line_around(const struct observation *seen, size_t at) {
    enum { SHOWN = 200, BEFORE = 80, NEAR = 16 << 10 };
    size_t from = at - MIN(at, NEAR);
    struct subject near = {seen->text.bytes + from, MIN(seen->text.size - from, 2 * (size_t)NEAR), false};
    g_autoptr(GString) plain = escapes_strip(near);
    if (holds_secret(seen->mask, near, plain))
        return g_strdup_printf("byte %zu", at); /* an excerpt might hold part of the secret */
    g_autoptr(GString) before = escapes_strip((struct subject){near.bytes, at - from, false});
    size_t match = MIN(before->len, plain->len), start = match;
    while (start && match - start < BEFORE && !strchr("\r\n", plain->str[start - 1]))
        start--;
    char *line = text_excerpt(plain->str + start, MIN(plain->len - start, SHOWN), SHOWN, 0);
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

static void judge_pattern(struct verdict *verdict, const char *what, const char *pattern, bool wanted,
                          const struct observation *seen) {
    if (!pattern || verdict->clause)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Regex) regex = regex_new(pattern, &error);
    size_t at = 0;
    enum regex_result result = regex ? regex_search_plain(regex, seen->text, &at) : REGEX_GAVE_UP;
    if (result == REGEX_GAVE_UP) {
        refuse(verdict, CLAUSE_BROKEN, "/%s/ could not be applied: %s", pattern,
               error ? error->message : "it backtracks too much on this text");
    } else if (wanted && result == REGEX_NO_MATCH) {
        refuse(verdict, "matches", "%s does not match /%s/", what, pattern);
    } else if (!wanted && result == REGEX_MATCH) {
        g_autofree char *line = line_around(seen, at);
        refuse(verdict, "not_matches", "%s matches /%s/, at: %s", what, pattern, line);
    }
}

static void judge_schema(struct verdict *verdict, const char *what, const struct check *check,
                         const struct observation *seen) {
    enum { MAX_DOCUMENT_SIZE = 256 << 20 };
    if (seen->text.size > MAX_DOCUMENT_SIZE) {
        refuse(verdict, "schema", "%s is past the limit of %d MiB for JSON", what, MAX_DOCUMENT_SIZE >> 20);
        return;
    }
    g_autoptr(GBytes) bytes = g_bytes_new_static(seen->text.bytes, seen->text.size);
    g_autoptr(GError) error = NULL;
    bool is_text;
    g_autofree char *text = text_decode(bytes, &is_text), *why = NULL;
    /* Colours in a file would stop whatever reads it as JSON. */
    struct subject decoded = {text, strlen(text), false};
    g_autoptr(GString) plain =
        check->kind != CHECK_FILE && escapes_any(decoded) ? escapes_strip(decoded) : NULL;
    g_autoptr(json_t) document = is_text ? json_parse_answer(plain ? plain->str : text, &error) : NULL;
    enum schema_result result = document ? schema_validate(check->schema, document, &why) : SCHEMA_INVALID;
    /* A message quotes the start of a value, which could be the start of a secret. */
    const char *detail = holds_secret(seen->mask, seen->text, plain) ? "it holds a secret, so no more is said" : why ?: error ? error->message : "it is not text";
    if (result != SCHEMA_VALID)
        refuse(verdict, result == SCHEMA_GAVE_UP ? CLAUSE_BROKEN : "schema", "%s %s: %s", what,
               document ? "does not fit its schema" : "is not JSON", detail);
}

static void judge_patterns(struct verdict *verdict, const char *what, const struct ready_check *ready,
                           const struct observation *seen) {
    judge_pattern(verdict, what, ready->matches, true, seen);
    judge_pattern(verdict, what, ready->not_matches, false, seen);
    if (ready->check->schema && !verdict->clause)
        judge_schema(verdict, what, ready->check, seen);
}

static void judge_run(struct verdict *verdict, const struct ready_check *ready,
                      const struct observation *seen) {
    if (seen->mishap)
        refuse(verdict, CLAUSE_ENDING, "%s", seen->mishap);
    else if (seen->exit != ready->check->exit && ready->check->exit)
        refuse(verdict, "exit", "exited with %d, not %ld", seen->exit, ready->check->exit);
    else if (seen->exit != ready->check->exit)
        refuse(verdict, "exit", "exited with %d", seen->exit);
    judge_patterns(verdict, "its output", ready, seen);
}

static void judge_file(struct verdict *verdict, const struct ready_check *ready,
                       const struct observation *seen) {
    if (seen->mishap)
        refuse(verdict, "file", "%s: %s", ready->file, seen->mishap);
    judge_patterns(verdict, ready->file, ready, seen);
}

static void judge_output(struct verdict *verdict, const struct ready_check *ready,
                         const struct observation *seen) {
    judge_patterns(verdict, "the output", ready, seen);
}

static void judge_verdict(struct verdict *verdict, G_GNUC_UNUSED const struct ready_check *ready,
                          const struct observation *seen) {
    enum { MAX_VERDICT_SIZE = 1 << 20 };
    g_autofree char *answer = text_excerpt(seen->text.bytes, seen->text.size, MAX_VERDICT_SIZE, 0);
    g_autoptr(json_t) parsed = review_parse(answer);
    const json_t *approve = json_object_get(parsed, "approve");
    if (!json_is_boolean(approve))
        refuse(verdict, CLAUSE_FORMAT,
               "the answer is no verdict: it must be a JSON object with `approve`, true or false, and a list "
               "of `findings`");
    else if (json_is_false(approve))
        refuse(verdict, CLAUSE_REJECTED, "the reviewer did not approve");
}

static void judge_tasks(struct verdict *verdict, G_GNUC_UNUSED const struct ready_check *ready,
                        const struct observation *seen) {
    if (seen->mishap)
        refuse(verdict, CLAUSE_FORMAT, "%s", seen->mishap);
}

static void judge_change(struct verdict *verdict, const struct ready_check *ready,
                         const struct observation *seen) {
    const struct edit *edit = seen->edits.items, *end = edit + seen->edits.count;
    while (edit < end && (edit->traits & EDIT_IGNORED || !globs_match(ready->check->globs, edit->path)))
        edit++;
    g_autofree char *globs = globs_describe(ready->check->globs);
    if (ready->check->kind == CHECK_CHANGED && edit == end)
        refuse(verdict, "changed", "no file under %s changed", globs);
    else if (ready->check->kind == CHECK_UNCHANGED && edit < end)
        refuse(verdict, "unchanged", "it %s %s", edit_verb(edit), edit->path);
}

static const struct kind {
    const char *name;
    void (*judge)(struct verdict *verdict, const struct ready_check *ready, const struct observation *seen);
} kinds[] = {
    [CHECK_RUN] = {"run", judge_run},
    [CHECK_FILE] = {"file", judge_file},
    [CHECK_OUTPUT] = {"output", judge_output},
    [CHECK_VERDICT] = {CHECK_KIND_VERDICT, judge_verdict},
    [CHECK_CHANGED] = {"changed", judge_change},
    [CHECK_UNCHANGED] = {"unchanged", judge_change},
    [CHECK_REVIEW] = {"review", NULL},              /* its reviewer judges */
    [CHECK_APPROVAL] = {CHECK_KIND_APPROVAL, NULL}, /* a person does */
    [CHECK_TASKS] = {"tasks", judge_tasks},
};

const char *check_kind_name(enum check_kind kind) {
    return kinds[kind].name;
}

struct verdict check_judge(const struct ready_check *ready, const struct observation *seen) {
    struct verdict verdict = {0};
    struct observation trimmed = *seen;
    trimmed.text.bytes = seen->text.bytes ?: "";
    trimmed.text.size = text_size_less_newlines(seen->text.bytes, seen->text.size);
    kinds[ready->check->kind].judge(&verdict, ready, &trimmed);
    if (verdict.clause && !ready->check->globs.items)
        verdict.evidence = check_quote(&trimmed, &verdict.digest);
    return verdict;
}

char *check_quote(const struct observation *seen, struct digest *digest) {
    struct subject text = seen->text;
    text.bytes = text.bytes ?: "";
    text.size = text_size_less_newlines(text.bytes, text.size);
    g_autoptr(GString) clean = evidence_clean(text, seen->mask);
    struct subject shown = clean ? subject_of(clean) : text;
    if (digest)
        *digest = evidence_digest(shown);
    return evidence_excerpt(shown);
}

void verdict_clear(struct verdict *verdict) {
    g_free(verdict->message);
    g_free(verdict->evidence);
    *verdict = (struct verdict){0};
}

static bool fill(char **field, const char *template, enum template_kind kind, struct scope *scope,
                 GError **error) {
    *field = template ? template_expand(template, kind, &scope->resolver, error) : NULL;
    return *field || !template;
}

bool check_prepare(const struct check *check, struct scope *scope, struct ready_check *ready,
                   GError **error) {
    g_autofree char *name = scope_text(scope, check->name, NULL);
    *ready = (struct ready_check){.check = check,
                                  .name = g_strdelimit(slug_escape(name ?: check->name), "\r\n", ' ')};
    return fill(&ready->file, check->file, TEMPLATE_TEXT, scope, error) &&
           fill(&ready->results, check->results, TEMPLATE_TEXT, scope, error) &&
           fill(&ready->matches, check->matches, TEMPLATE_REGEX, scope, error) &&
           fill(&ready->not_matches, check->not_matches, TEMPLATE_REGEX, scope, error);
}

void ready_check_clear(struct ready_check *ready) {
    g_free(ready->name);
    g_free(ready->file);
    g_free(ready->results);
    g_free(ready->matches);
    g_free(ready->not_matches);
    *ready = (struct ready_check){0};
}
