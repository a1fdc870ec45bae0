/* source.h: reads traces of any known format, attributes them, and hands them to a visitor one source at a
 * time. A source is what has a line of its own in the JSON: a file, a line of JSON Lines, or a stored run. */
#pragma once

#include "attribution/attribution.h"

enum { TRACE_FILE_LIMIT = 1 << 30, TRACE_DOCUMENT_LIMIT = 256 << 20 /* of one JSON value */ };

/* One piece of work that may have failed: another tool's trace, or a node of ours. */
struct trace_subject {
    const struct node_state *node; /* NULL in another tool's log */
    const struct trace *trace;     /* NULL for a node where no agent worked */
    struct attribution *attribution;
    const char *cause;   /* set if it failed for a reason that is no MAST mode, and then it has no primary */
    const char *message; /* how it ended, if the log says that it failed; or NULL */
};

struct trace_source {
    const char *file; /* UTF-8 */
    size_t line;      /* from 1; 0 for a whole file */
    const char *format;
    const struct run_state *run; /* NULL for another tool's log, which has just one subject */
    struct trace_subject *subjects;
    size_t count;
};

/* What the callbacks are given lives until they return. */
struct trace_visitor {
    void (*visit)(void *data, struct trace_source *source);
    /* Something could not be read. `message` names its place, and reading goes on. */
    void (*complain)(void *data, const char *message);
    void *data;
    const struct mask *mask; /* applied to a log before it is read, so that no excerpt cuts a secret in two */
};

/* A file, a pipe, "-" for stdin, or a folder with all below it. */
void traces_read_path(const char *path, const struct trace_visitor *visitor);
/* Anything but an archive. The visitor hears nothing unless the result is CONTENTS_TRACES, which includes
 * JSON that is too broken to tell. */
enum contents { CONTENTS_TRACES, CONTENTS_OTHER_JSON, CONTENTS_NO_JSON };
enum contents traces_read_bytes(const char *file, GBytes *bytes, const struct trace_visitor *visitor);
void traces_read_run(const char *file, const struct run_state *run, const struct trace_visitor *visitor);

void traces_complain(const struct trace_visitor *visitor, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The subject that stands for the source: of a run, the first node that failed, preferably by its own doing;
 * or NULL. */
const struct trace_subject *source_lead(const struct trace_source *source);
