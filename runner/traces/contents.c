/* Tells what a file holds: one JSON document, or lines that are whole traces, messages or events. */
#include "runner/traces/source.h"

#include "attribution/import/import.h"
#include "runner/report/explain.h"
#include "runner/traces/document.h"
#include "runner/traces/transcript.h"
#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <string.h>

enum { LINES_TO_TELL_BY = 100 };

struct cursor {
    const char *file;
    const struct trace_visitor *visitor;
    const char *rest, *end;
    const char *text; /* the current line, trimmed; or the whole file */
    size_t size;
    size_t line; /* from 1; 0 for the whole file */
};

/* Passes over blank lines. */
static bool next_line(struct cursor *cursor) {
    while (cursor->rest < cursor->end) {
        const char *start = cursor->rest;
        const char *stop = memchr(start, '\n', (size_t)(cursor->end - start)) ?: cursor->end;
        cursor->rest = stop + (stop < cursor->end);
        cursor->line++;
        while (start < stop && (g_ascii_isspace(*start) || (*start && strchr("\xef\xbb\xbf", *start))))
            start++;
        while (start < stop && g_ascii_isspace(stop[-1]))
            stop--;
        cursor->text = start;
        cursor->size = (size_t)(stop - start);
        if (cursor->size)
            return true;
    }
    return false;
}

static json_t *parse(const struct cursor *cursor) {
    return cursor->size <= TRACE_DOCUMENT_LIMIT ? json_parse(cursor->text, cursor->size, NULL) : NULL;
}

static const json_t *parse_document(const struct cursor *cursor, struct arena *arena) {
    return cursor->size <= TRACE_DOCUMENT_LIMIT ? document_parse(cursor->text, cursor->size, arena) : NULL;
}

static void complain(const struct cursor *cursor, const char *what) {
    if (cursor->line)
        traces_complain(cursor->visitor, "%s:%zu: %s", cursor->file, cursor->line, what);
    else
        traces_complain(cursor->visitor, "%s: %s", cursor->file, what);
}

/* Our own reader does not say where it stopped, so Jansson's is asked. */
static void complain_of_syntax(const struct cursor *cursor) {
    json_error_t problem;
    bool fits = cursor->size <= TRACE_DOCUMENT_LIMIT;
    g_autoptr(json_t) value =
        fits ? json_loadb(cursor->text, cursor->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem) : NULL;
    if (fits && !value && json_error_code(&problem) != json_error_stack_overflow) {
        traces_complain(cursor->visitor, "%s:%zu:%d: not valid JSON: %s", cursor->file,
                        cursor->line ?: (size_t)problem.line, problem.column, problem.text);
        return;
    }
    g_autofree char *what =
        fits ? g_strdup_printf("nested deeper than the limit of %d levels", JSON_DEPTH_LIMIT)
             : g_strdup_printf("larger than the limit of %d MiB for one JSON value",
                               TRACE_DOCUMENT_LIMIT >> 20);
    complain(cursor, what);
}

static void visit_trace(const struct cursor *place, const char *format, struct trace_subject subject) {
    if (subject.trace->cut) {
        g_autofree char *what = g_strdup_printf("longer than the limit of %d steps", TRACE_STEP_LIMIT);
        complain(place, what);
        return;
    }
    g_autoptr(Attribution) attribution = attribute_trace(subject.trace);
    if (subject.cause) {
        attribution->primary = NULL;
        attribution->blame.count = 0;
    }
    subject.attribution = attribution;
    struct trace_source source = {
        .file = place->file, .line = place->line, .format = format, .subjects = &subject, .count = 1};
    place->visitor->visit(place->visitor->data, &source);
}

/* False if the document is no trace. */
static bool read_document(const struct cursor *place, const json_t *document) {
    const struct importer *importer = importer_for(document);
    if (!importer)
        return false;
    g_autoptr(GError) error = NULL;
    g_autoptr(Arena) arena = arena_new();
    const struct trace *trace = import_trace(importer, document, arena, &error);
    if (trace)
        visit_trace(place, importer->name, (struct trace_subject){.trace = trace});
    else
        complain(place, error->message);
    return true;
}

static void read_trace_lines(struct cursor cursor) {
    while (next_line(&cursor)) {
        g_autoptr(Arena) arena = arena_new();
        const json_t *document = parse_document(&cursor, arena);
        if (!document)
            complain_of_syntax(&cursor);
        else if (!read_document(&cursor, document))
            complain(&cursor, "not a trace of a known format");
    }
}

/* A message that is lost would shift the steps after it, so a bad line costs the file. */
static void read_message_lines(const struct cursor *whole) {
    g_autoptr(json_t) messages = json_array();
    for (struct cursor cursor = *whole; next_line(&cursor);) {
        if (json_array_append_new(messages, parse(&cursor)) != 0) {
            complain_of_syntax(&cursor);
            return;
        }
    }
    read_document(whole, messages);
}

static void read_recording(const struct cursor *whole, enum agent_kind kind) {
    g_autoptr(Arena) arena = arena_new();
    struct transcript *transcript = transcript_new(kind, arena);
    for (struct cursor cursor = *whole; next_line(&cursor);) {
        if (cursor.size >= STREAM_LINE_LIMIT) {
            g_autofree char *what =
                g_strdup_printf("longer than the limit of %d MiB for an event", STREAM_LINE_LIMIT >> 20);
            complain(&cursor, what);
        } else if (!transcript_feed(transcript, cursor.text, cursor.size, (gint64)cursor.line - 1)) {
            complain_of_syntax(&cursor);
        }
    }
    struct stream_result result;
    struct trace_subject subject = {.trace = transcript_finish(transcript, &result)};
    const char *message = result.provider ? result.provider_message : result.fault;
    subject.cause = result.provider ? provider_fault_names[result.provider] : NULL;
    subject.message =
        message ? arena_take(arena, problem_message((struct problem){.message = message})) : NULL;
    visit_trace(whole, agent_kinds[kind].name, subject);
}

static void read_journal(struct cursor cursor) {
    struct run_state *run = state_new();
    bool ok = true;
    while (ok && next_line(&cursor))
        ok = state_apply_line(run, cursor.text, cursor.size);
    if (ok) {
        state_interrupt(run);
        traces_read_run(cursor.file, run, cursor.visitor);
    } else {
        complain(&cursor, "not an event that can follow those before it");
    }
    state_free(run);
}

/* False if this line does not show what the file's lines are. */
static bool read_lines_like(const struct cursor *whole, json_t *line) {
    g_autoptr(json_t) as_list = json_pack("[O]", line);
    int kind = transcript_kind(line);
    if (event_type_named(json_text(line, "type")) == EVENT_RUN_STARTED)
        read_journal(*whole);
    else if (kind >= 0)
        read_recording(whole, (enum agent_kind)kind);
    else if (importer_for(line))
        read_trace_lines(*whole);
    else if (importer_for(as_list))
        read_message_lines(whole);
    else
        return false;
    return true;
}

/* Unlike a text that merely begins with a bracket. */
static bool begins_as_json(const struct cursor *whole) {
    const char *p = whole->text;
    bool opened = false;
    for (; p < whole->end && (*p == '{' || *p == '[' || g_ascii_isspace(*p)); p++)
        opened |= !g_ascii_isspace(*p);
    return opened && (p == whole->end || *p == '"');
}

/* Such a line is part of a document, whose inner lines must not pass for a log. */
static bool leaves_value_open(const struct cursor *line) {
    char first = line->text[0], last = line->text[line->size - 1];
    return (first == '{' || first == '[') && (last == '{' || last == '[' || last == ',');
}

static enum contents read_text(const struct cursor *whole) {
    g_autoptr(Arena) arena = arena_new();
    const json_t *document = parse_document(whole, arena);
    if (document && read_document(whole, document))
        return CONTENTS_TRACES;
    if (importer_for(json_array_get(document, 0))) {
        complain(whole, "a list of whole traces" HINT "give them one a line, as jq -c '.[]' does");
        return CONTENTS_TRACES;
    }
    bool is_json = document;
    struct cursor cursor = *whole;
    for (int i = 0; i < LINES_TO_TELL_BY && next_line(&cursor) && !leaves_value_open(&cursor); i++) {
        g_autoptr(json_t) line = parse(&cursor);
        if (line && read_lines_like(whole, line))
            return CONTENTS_TRACES;
        is_json |= line && !i;
    }
    if (is_json)
        return CONTENTS_OTHER_JSON;
    if (!begins_as_json(whole))
        return CONTENTS_NO_JSON;
    complain_of_syntax(whole);
    return CONTENTS_TRACES;
}

enum contents traces_read_bytes(const char *file, GBytes *bytes, const struct trace_visitor *visitor) {
    gsize size;
    const char *text = g_bytes_get_data(bytes, &size) ?: "";
    bool intact = true;
    /* UTF-8 is read where it lies, since the JSON reader mends stray bytes. */
    g_autofree char *decoded = size && (guchar)*text >= 0xfe ? text_decode(bytes, &intact) : NULL;
    if (decoded) {
        text = decoded;
        size = strlen(decoded);
    }
    struct subject raw = {text, size, false};
    g_autoptr(GString) masked = mask_finds(visitor->mask, raw) ? mask_ends(visitor->mask, raw, size) : NULL;
    if (masked) {
        text = masked->str;
        size = masked->len;
    }
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const struct cursor whole = {.file = file,
                                 .visitor = visitor,
                                 .rest = text + mark,
                                 .end = text + size,
                                 .text = text + mark,
                                 .size = size - mark};
    return intact ? read_text(&whole) : CONTENTS_NO_JSON;
}
