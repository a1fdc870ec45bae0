/* recheck.h: checks a landing's changes as a whole, and withholds those that break a check. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

struct recheck_request {
    GPtrArray *changes;     /* must outlive it */
    gint64 edited;          /* as for unchecked_nodes */
    bool tells_nodes_apart; /* a check may ask which node it is run for, so one cannot stand for another's */
    bool only_reports;      /* a broken check fails no node */
    int *serial;            /* numbers its batch and its probes, and goes up with each */
};

struct recheck *recheck_new(struct change_graph *graph, struct output *output,
                            struct recheck_request request);
void recheck_free(struct recheck *recheck);
/* How many nodes' checks it has to run. */
int recheck_size(const struct recheck *recheck);

enum recheck_status {
    RECHECK_RUNNING,
    RECHECK_PASSED,
    RECHECK_WITHHELD, /* a node was failed, so the rest must be checked anew */
    RECHECK_BROKEN,   /* in place of that, under `only_reports` */
    RECHECK_HALTED,
};
/* Starts jobs, until `at_once` are running. Call it again after each has been noted. */
enum recheck_status recheck_advance(struct recheck *recheck, int at_once, bool is_halted);
void recheck_note(struct recheck *recheck, const struct job *job, const struct job_result *result);
/* After RECHECK_WITHHELD: the node that was failed, if it is to be sent back; or NULL. */
const struct node *recheck_culprit(const struct recheck *recheck);
/* After RECHECK_BROKEN: what broke. It lives as long as the recheck. */
const char *recheck_report(const struct recheck *recheck);
