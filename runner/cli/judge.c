#include "runner/cli/judge.h"

#include "attribution/opinion.h"
#include "runner/report/explain.h"
#include "runner/sandbox/restage.h"
#include "runner/session/lookup.h"
#include "runner/store/files.h"
#include "runner/store/unpack.h"
#include "spec/plan/template.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

enum { ID_LENGTH = 16, MAX_MESSAGE_SIZE = 400 };

void judge_clear(struct judge *judge) {
    session_clear(&judge->session);
    g_clear_pointer(&judge->earlier, state_free);
    json_decref(judge->questions);
    g_free(judge->name);
}

/* The id of the node that judges the subject, or NULL if it is no agent's failure. */
static char *question_id(const struct trace_subject *subject) {
    if (!subject->trace || !trace_length(subject->trace) || subject->cause ||
        (subject->node && subject->node->status != STATUS_FAILED))
        return NULL;
    return g_strdup_printf("trace-%.*s", ID_LENGTH, opinion_key(subject->trace).hex);
}

void judge_gather(void *data, struct trace_source *source) {
    struct judge *judge = data;
    for (const struct trace_subject *subject = source->subjects; subject < source->subjects + source->count;
         subject++) {
        g_autofree char *id = question_id(subject);
        if (!id)
            continue;
        g_autoptr(GString) prompt = g_string_new(NULL);
        json_t *schema = opinion_ask(subject->trace, subject->attribution, subject->message, prompt);
        g_autofree char *literal = template_escape(prompt->str);
        judge->questions = judge->questions ?: json_object();
        json_object_set_new(judge->questions, id,
                            json_pack("{ss s[{so}]}", "prompt", literal, "verify", "schema", schema));
    }
}

int judge_consult(struct judge *judge) {
    g_autoptr(GError) error = NULL;
    if (g_str_has_suffix(judge->name, STORE_ARCHIVE_SUFFIX)) {
        judge->earlier = unpack_state(judge->name, &error);
        return judge->earlier ? 0 : cli_fail(EXIT_FAULT, "%s", error->message);
    }
    if (!judge->questions)
        return 0;
    /* With no tools it cannot look up a data set's own labels. `inputs` has its answers cached. */
    g_autoptr(json_t) plan =
        json_pack("{ss s{ss s{s[]} s[] s[] si} sO}", "name", "judge", "defaults", "agent", judge->name,
                  "role", "tools", "writes", "inputs", "repair", 2, "nodes", judge->questions);
    struct session *session = &judge->session;
    session->plan_path = g_strdup("(judge)");
    session->plan_text = json_dumps(plan, JSON_INDENT(1));
    session->is_aside = true;
    int status = session_read_options(session) ? session_start(session) : EXIT_USAGE;
    return status == EXIT_FAILED ? 0 : status;
}

static json_t *opinion_of(struct judge *judge, const struct trace_source *source, const char *id) {
    const struct run_state *state = judge->earlier
                                        ?: judge->session.recorder ? judge->session.recorder->state
                                                                   : NULL;
    const struct node_state *node = state ? state_node(state, id) : NULL;
    if (!node || node->status != STATUS_PASSED) {
        g_autofree char *why = node ? problem_message(node->problem)
                                    : g_strdup("it was not asked about this trace"),
                        *place = g_strdup_printf(source->line ? "%s:%zu" : "%s", source->file, source->line),
                        *text = g_strdup_printf("the judge gave no opinion on %s: %s", place, why),
                        *line = text_one_line(text, MAX_MESSAGE_SIZE);
        judge->failed = cli_fail(EXIT_FAILED, "%s", line);
        return NULL;
    }
    const json_t *agent = json_object_get(node->definition, "agent");
    g_autofree char *output = state_output(state, node->attempt);
    g_autoptr(GError) error = NULL;
    if (!state_outputs_were_read(state, &error)) {
        judge->failed = cli_fail(EXIT_FAULT, "%s", error->message);
        return NULL;
    }
    return json_pack("{ss* ss* so*}", "agent", json_text(agent, "name"), "model", json_text(agent, "model"),
                     "answer", json_parse_printed(output, NULL));
}

/* The run ends again after them, as it did before, so that its last event still says how it went. */
static bool add_to_run(const struct run_folder *folder, struct recorder *recorder,
                       const struct trace_source *source, GError **error) {
    const struct run_state *state = recorder->state;
    gint64 seq = state->seq;
    for (const struct trace_subject *subject = source->subjects; subject < source->subjects + source->count;
         subject++) {
        const struct attribution *judged = subject->attribution->judge;
        const struct node_state *node = state_node(state, subject->node->id);
        if (judged && state->status != STATUS_RUNNING && node && node->attempt &&
            node->attempt->index == subject->node->attempt->index &&
            !json_equal(node->attempt->opinion, judged->opinion))
            record(recorder, &(struct event){.type = EVENT_JUDGED,
                                             .node = node->id,
                                             .attempt = node->attempt->index,
                                             .judged.opinion = judged->opinion});
    }
    if (state->seq == seq)
        return true;
    record(recorder, &(struct event){.type = EVENT_RUN_FINISHED,
                                     .run_finished = {.status = state->status,
                                                      .reason = state->reason,
                                                      .duration = state->duration}});
    return recorder_commit(recorder, error) && session_archive(folder, recorder, error);
}

static bool add_to_archive(const struct trace_source *source, GError **error) {
    struct stat status;
    if (stat(source->file, &status) != 0 || !(status.st_mode & S_IWUSR))
        return fail(error, "it is read-only");
    g_auto(Restaged) unpacked = {0};
    if (!restaged_open(&unpacked, source->file, error) ||
        !add_to_run(unpacked.source, unpacked.recorded, source, error))
        return false;
    g_autoptr(GBytes) amended = files_map(unpacked.source->archive);
    return !amended || g_file_set_contents_full(
                           source->file, files_subject(amended).bytes, (gssize)g_bytes_get_size(amended),
                           G_FILE_SET_CONTENTS_CONSISTENT, (int)(status.st_mode & 0777), error);
}

static bool keep_opinions(const struct trace_source *source, const char *project, GError **error) {
    bool is_archive = !g_str_equal(source->file, source->run->id);
    g_autofree char *beside = is_archive ? g_path_get_dirname(source->file) : NULL,
                    *root = lookup_root(beside ?: project),
                    *real = is_archive ? realpath(source->file, NULL) : NULL;
    g_autoptr(RunFolder) folder = store_run(root, source->run->id);
    if (is_archive && (g_strcmp0(real, folder->archive) != 0 || access(folder->journal, F_OK) != 0))
        return add_to_archive(source, error);
    g_autoptr(Recorder) recorder =
        store_lock(folder, error) ? recorder_open(folder->journal, JOURNAL_APPEND, error) : NULL;
    return recorder && add_to_run(folder, recorder, source, error);
}

void judge_answer(struct judge *judge, struct trace_source *source, const char *project) {
    bool any = false;
    for (const struct trace_subject *subject = source->subjects; subject < source->subjects + source->count;
         subject++) {
        g_autofree char *id = question_id(subject);
        g_autoptr(json_t) opinion = id ? opinion_of(judge, source, id) : NULL;
        if (opinion)
            opinion_attach(subject->attribution, subject->trace,
                           subject->node ? subject->node->attempt->index : 0, opinion);
        any |= opinion != NULL;
    }
    g_autoptr(GError) error = NULL;
    if (any && source->run && !keep_opinions(source, project, &error))
        judge->failed =
            cli_fail(EXIT_FAILED, "cannot add the judge's labels to %s: %s", source->file, error->message);
}
