/* sparse_audit.h: what a job did to files that a sparse checkout leaves out, the user's or its own. It
 * blocks.
 */
#pragma once

#include "runner/sandbox/workspace.h"

/* Call it first. Brings out the files that the job changed only in its index, and gives a base to those that
 * it deleted there. */
bool sparse_audit_begin(struct workspace *workspace, GError **error);
/* Gives the path a base, if the user has it only in the index and the job has it as a file. */
bool sparse_audit_add_base(struct workspace *workspace, const char *path, GError **error);
/* Whether the file came or went only because the job changed what a sparse checkout covers. In doubt it is an
 * edit. */
bool sparse_audit_explains(struct workspace *workspace, const char *path);
