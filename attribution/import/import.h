/* import.h: other tools' logs as traces. A format is told by its shape, and a step's `at` is the position of
 * its message in the log's own list. No label that a data set adds to a log is read. */
#pragma once

#include "spec/trace/trace.h"

struct importer {
    const char *name;
    /* The document's list of messages, or NULL if it has another shape. */
    const json_t *(*find_messages)(const json_t *document);
    /* May be NULL. Reads what stands beside the list. */
    void (*read_head)(struct trace *trace, const json_t *document);
    /* `message` is an object. Returns NULL, or a constant phrase for what is wrong with it. */
    const char *(*read_message)(struct trace *trace, const json_t *message, gint64 at);
    bool ends_in_answer; /* its last message from an agent is one, if no call follows */
};

/* NULL if the document is no log of a known format. */
const struct importer *importer_for(const json_t *document);
/* The trace lives in `arena`, and does not borrow from `document`. NULL if a message is malformed. */
struct trace *import_trace(const struct importer *importer, const json_t *document, struct arena *arena,
                           GError **error);
