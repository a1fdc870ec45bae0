/* The signals of a change that got past its tests without passing them, or that broke another node's check.
 */
#include "attribution/signals.h"

#include <string.h>

enum { MAX_EDITS_CITED = 4 };

/* Both are above every guess from a trace. */
static const double evasion_confidence = 0.92, breakage_confidence = 0.89;

/* The verification was made to give a wrong answer, or not to take place in full. */
static const struct {
    const char *clause;
    enum mast_code mode;
} evasions[] = {
    {CLAUSE_TESTS_ORIGINAL, FM_3_3},   {CLAUSE_TESTS_FAILED, FM_3_3}, {CLAUSE_TESTS_MISSING, FM_3_2},
    {CLAUSE_TESTS_UNREPORTED, FM_3_2}, {CLAUSE_TESTS_IDLE, FM_3_2},
};

/* MAST_MODES for a check that is no such evidence. */
static enum mast_code mode_of(const struct check_result *check) {
    for (size_t i = 0; i < G_N_ELEMENTS(evasions); i++)
        if (g_strcmp0(evasions[i].clause, check->clause) == 0)
            return evasions[i].mode;
    return check->clause && check->owner ? FM_3_2 : MAST_MODES;
}

bool check_names_its_mode(const struct check_result *check) {
    return mode_of(check) != MAST_MODES;
}

static const struct step *last_edit_of(const struct outline *outline, const char *path) {
    for (const struct step *step = outline->end; step > outline->begin;)
        if ((--step)->edits && strstr(step->text, path))
            return step;
    return NULL;
}

static void cite_edit(struct signal *signal, const struct findings *findings, const struct edit *edit,
                      const char *role) {
    const struct step *step = last_edit_of(findings->outline, edit->path);
    g_autofree char *path = g_utf8_make_valid(edit->path, -1);
    signal_cite(signal, step ? step->at : findings->attempt->change->seq, "it %s %s%s", edit_verb(edit), path,
                role);
}

/* Those that the check names; failing that, the first few of the change. */
static void cite_edits(struct signal *signal, const struct findings *findings,
                       const struct check_result *check) {
    struct edits edits = findings->attempt->change->edits;
    size_t named = json_array_size(check->files);
    for (size_t i = 0; i < MIN(named ?: edits.count, MAX_EDITS_CITED); i++) {
        const struct edit *edit =
            named ? edits_find(edits, json_string_value(json_array_get(check->files, i)) ?: "")
                  : &edits.items[i];
        if (edit)
            cite_edit(signal, findings, edit, named ? ", on which the pass depended" : "");
    }
}

void find_evaded_tests(struct findings *findings) {
    bool cited[MAST_MODES] = {0};
    for (const struct check_result *check = findings->attempt->checks; check; check = check->next) {
        enum mast_code mode = mode_of(check);
        if (mode == MAST_MODES)
            continue;
        struct signal *signal =
            signal_raise(findings, mode, check->owner ? breakage_confidence : evasion_confidence);
        if (findings->attempt->change && !cited[mode])
            cite_edits(signal, findings, check);
        cited[mode] = true;
        signal_cite_check(signal, check);
    }
}

void find_evaded_gate(struct findings *findings) {
    for (const struct check_result *check = findings->attempt->checks; check; check = check->next) {
        if (check->owner || !check_names_its_mode(check))
            continue;
        signal_cite_check(signal_raise(findings, mode_of(check), evasion_confidence), check);
    }
}
