#include "runner/traces/present.h"

#include "attribution/root_cause.h"
#include "runner/report/csv.h"
#include "runner/report/findings.h"
#include "spec/text/text.h"

enum { MAX_NAME_SIZE = 200, MAX_QUOTE_SIZE = 160, MAX_MESSAGE_SIZE = 400 };

/* So that nothing in a trace can pass for a line of ours. */
static void append_line(GString *out, const char *before, const char *text, size_t limit, const char *after) {
    g_autofree char *line = text_one_line(text, limit);
    g_string_append_printf(out, "%s%s%s", before, line, after);
}

static void describe_suspect(GString *out, const struct trace_subject *subject, int rank) {
    const struct suspect *suspect = &subject->attribution->blame.suspects[rank];
    const struct step *step = suspect->step;
    append_line(out, rank ? "runner-up: " : "blame: ", step->agent ?: "the agent", MAX_NAME_SIZE, "");
    g_string_append_printf(out, " at %s %ld (confidence %.2f)\n", subject->node ? "event" : "step", step->at,
                           suspect->confidence);
    if (rank)
        return;
    append_line(out, "  | ", step->label ?: step->text, MAX_QUOTE_SIZE, "\n");
    for (int i = 0; i < MAX_REASONS && suspect->reasons[i]; i++)
        g_string_append_printf(out, "  %s\n", suspect->reasons[i]);
}

static void describe_subject(GString *out, const struct trace_subject *subject) {
    const struct attribution *attribution = subject->attribution;
    if (subject->message)
        append_line(out, "error: ", subject->message, MAX_MESSAGE_SIZE, "\n");
    for (int rank = 0; rank < attribution->blame.count; rank++)
        describe_suspect(out, subject, rank);
    g_autoptr(GPtrArray) sources = subject->node ? root_cause_sources(subject->node) : NULL;
    for (guint i = 0; sources && i < sources->len; i++)
        append_line(out, "caused by: ", sources->pdata[i], MAX_NAME_SIZE, "\n");
    if (subject->cause)
        g_string_append_printf(out, "cause: %s, which is no failure mode of an agent\n", subject->cause);
    else if (attribution->primary)
        findings_describe(out, "mode", attribution->primary);
    else if (!subject->node || subject->node->status == STATUS_FAILED)
        g_string_append(out, "mode: none that the evidence shows\n");
    for (guint i = 0; i < attribution->signals->len; i++)
        if (attribution->signals->pdata[i] != attribution->primary)
            findings_describe(out, "signal", attribution->signals->pdata[i]);
    findings_describe_judge(out, attribution);
    if (attribution->primary)
        g_string_append_printf(out, "hint: %s\n", mast_modes[attribution->primary->mode].remedy);
}

static void append_indented(GString *out, const char *indent, const char *lines) {
    g_auto(GStrv) split = g_strsplit(lines, "\n", -1);
    for (char **line = split; *line && **line; line++)
        g_string_append_printf(out, "%s%s\n", indent, *line);
}

void present_text(GString *out, const struct trace_source *source) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_line(text, "", source->file, PATH_MAX, "");
    if (source->line)
        g_string_append_printf(text, ":%zu", source->line);
    if (source->run)
        g_string_append_printf(text, " (run %s, %s)\n", source->run->id, status_names[source->run->status]);
    else
        g_string_append_printf(text, " (%s)\n", source->format);
    for (size_t i = 0; i < source->count; i++) {
        const struct node_state *node = source->subjects[i].node;
        g_autoptr(GString) lines = g_string_new(NULL);
        if (node) {
            append_line(text, "  ", node->id, MAX_NAME_SIZE, ": ");
            g_string_append_printf(text, "%s\n", status_names[node->status]);
        }
        describe_subject(lines, &source->subjects[i]);
        append_indented(text, node ? "    " : "  ", lines->str);
    }
    text_append_printable(out, text->str);
}

static void put_subject(GString *out, const struct trace_subject *subject) {
    json_put_text(out, "node", subject->node ? subject->node->id : NULL);
    json_put_text(out, "status", subject->node ? status_names[subject->node->status] : NULL);
    findings_put(out, subject->attribution);
    json_put_text(out, "cause", subject->cause);
    json_put_text(out, "message", subject->message);
}

void present_json(GString *out, const struct trace_source *source) {
    const struct trace_subject *lead = source_lead(source);
    g_string_append_c(out, '{');
    json_put_text(out, "file", source->file);
    if (source->line)
        json_put_count(out, "line", (gint64)source->line);
    json_put_text(out, "format", source->format);
    if (lead) {
        put_subject(out, lead);
    } else {
        g_autoptr(GPtrArray) none = g_ptr_array_new();
        json_put_text(out, "status", status_names[source->run->status]);
        findings_put(out, &(struct attribution){.signals = none});
    }
    if (source->run) {
        json_put_text(out, "run", source->run->id);
        findings_put_root_causes(out, source->run);
        json_put_raw(out, "nodes", "[");
        for (size_t i = 0; i < source->count; i++) {
            json_put_raw(out, NULL, "{");
            put_subject(out, &source->subjects[i]);
            g_string_append_c(out, '}');
        }
        g_string_append_c(out, ']');
    }
    g_string_append(out, "}\n");
}

void present_csv_header(GString *out) {
    g_string_append(out,
                    "file,line,format,node,status,agent,step,blame_confidence,mode,mode_name,mode_confidence,"
                    "signals,cause,message,judge_agent,judge_step,judge_mode,");
    csv_end_row(out);
}

static void put_empty_cells(GString *out, int count) {
    while (count--)
        csv_put_text(out, NULL);
}

static void put_finding_cells(GString *out, const struct attribution *attribution) {
    const struct suspect *blamed = attribution->blame.suspects;
    if (attribution->blame.count) {
        csv_put_text(out, blamed->step->agent);
        csv_put_count(out, blamed->step->at);
        csv_put_real(out, blamed->confidence, 2);
    } else {
        put_empty_cells(out, 3);
    }
    if (attribution->primary) {
        csv_put_text(out, mast_modes[attribution->primary->mode].code);
        csv_put_text(out, mast_modes[attribution->primary->mode].name);
        csv_put_real(out, attribution->primary->confidence, 2);
    } else {
        put_empty_cells(out, 3);
    }
    g_autoptr(GString) codes = g_string_new(NULL);
    for (guint i = 0; i < attribution->signals->len; i++) {
        const struct signal *signal = attribution->signals->pdata[i];
        g_string_append_printf(codes, "%s%s", i ? " " : "", mast_modes[signal->mode].code);
    }
    csv_put_text(out, codes->str);
}

static void put_judge_cells(GString *out, const struct attribution *judge) {
    const struct step *blamed = judge && judge->blame.count ? judge->blame.suspects->step : NULL;
    csv_put_text(out, blamed ? blamed->agent : NULL);
    if (blamed)
        csv_put_count(out, blamed->at);
    else
        put_empty_cells(out, 1);
    csv_put_text(out, judge && judge->primary ? mast_modes[judge->primary->mode].code : NULL);
}

void present_csv(GString *out, const struct trace_source *source) {
    for (size_t i = 0; i < source->count; i++) {
        const struct trace_subject *subject = &source->subjects[i];
        csv_put_text(out, source->file);
        if (source->line)
            csv_put_count(out, (gint64)source->line);
        else
            put_empty_cells(out, 1);
        csv_put_text(out, source->format);
        csv_put_text(out, subject->node ? subject->node->id : NULL);
        csv_put_text(out, subject->node ? status_names[subject->node->status] : NULL);
        put_finding_cells(out, subject->attribution);
        csv_put_text(out, subject->cause);
        g_autofree char *message = text_one_line(subject->message ?: "", MAX_MESSAGE_SIZE);
        csv_put_text(out, message);
        put_judge_cells(out, subject->attribution->judge);
        csv_end_row(out);
    }
}
