#include "runner/core/revoke.h"

void revoke_pass(struct change_graph *graph, struct output *output, struct revocation revocation,
                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *message = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    graph->had_conflict = true;
    output_record(output, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = revocation.node,
                                          .node_finished = {.status = STATUS_FAILED,
                                                            .problem = {.code = revocation.is_own_fault
                                                                                    ? ERROR_VERIFY_FAILED
                                                                                    : ERROR_CONFLICT,
                                                                        .message = message},
                                                            .inherits_from = revocation.source}});
}
