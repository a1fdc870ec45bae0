/* compile.h: what the parts of the compiler share. Compiling stops at the first refusal. */
#pragma once

#include "spec/schema/node.h"
#include "spec/text/failure.h"

enum { SCHEMA_NESTING_LIMIT = 256, SCHEMA_SIZE_LIMIT = 64 << 20 };

struct compiler {
    struct arena *arena;
    GError **error;
    GHashTable *places; /* every node, by its place */
    GHashTable *names;  /* resources by URI, and anchors by URI#name */
    GPtrArray *nodes, *references;
    int depth;
    size_t size;
};

/* Refuses the schema at a keyword of `node`, or at the node itself for NULL. Returns false. */
bool compile_refuse(struct compiler *compiler, const struct node *node, const char *keyword,
                    const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Counts memory against the limit, since YAML aliases can make a small document stand for a huge one. */
bool compile_charge(struct compiler *compiler, const struct node *node, size_t size);
/* Compiles the schema at `place`, unless that was done. NULL if it is refused. */
struct node *compile_node(struct compiler *compiler, const struct node *parent, const json_t *json,
                          const char *place);

/* references.c */
bool references_read_identity(struct compiler *compiler, struct node *node);
bool references_resolve(struct compiler *compiler);
bool references_refuse_cycles(struct compiler *compiler);

/* read.c: each checks the form of a keyword's value, and prepares the rule. */
typedef bool keyword_reader(struct compiler *compiler, struct rule *rule);
keyword_reader rule_read_string, rule_read_boolean, rule_read_array, rule_read_number, rule_read_divisor,
    rule_read_count, rule_read_type, rule_read_const, rule_read_enum, rule_read_pattern, rule_read_names,
    rule_read_name_lists, rule_read_reference, rule_read_schema, rule_read_items, rule_read_schema_list,
    rule_read_schema_map, rule_read_pattern_map;
