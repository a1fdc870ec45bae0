/* schema.h: JSON Schema, draft 2020-12, with references inside the one document. A schema that needs more is
 * refused whole, never half applied. A compiled schema may be used from any thread. */
#pragma once

#include "spec/text/json.h"

typedef struct schema Schema;

/* Keeps a reference to `document`. The error names the place in it, and ends in a HINT. */
struct schema *schema_compile(json_t *document, GError **error);
void schema_free(struct schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schema, schema_free)

const json_t *schema_document(const struct schema *schema);

enum schema_result { SCHEMA_VALID, SCHEMA_INVALID, SCHEMA_GAVE_UP /* at a limit on depth or work */ };

/* Unless it is valid, sets *why, for the caller to free, to the first few faults, each with its place. */
enum schema_result schema_validate(const struct schema *schema, const json_t *instance, char **why);
