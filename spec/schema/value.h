/* value.h: JSON values as JSON Schema sees them, where 1 and 1.0 are one number. */
#pragma once

#include "spec/text/json.h"

/* A set of `enum type`: an integer is also a number. */
unsigned value_types(const json_t *value);
/* 0 for a name that is no type's. */
unsigned value_type_named(const char *name);
/* "a string or null". */
char *value_describe_types(unsigned types);

/* Wide enough for every integer, which a double is not. */
long double value_number(const json_t *number);
/* In decimal, as the numbers were written: 0.3 is a multiple of 0.1. */
bool value_is_multiple(const json_t *number, const json_t *divisor);

/* Appends a text that equal values alone share. False if it nests too deep or outgrows `limit`. */
bool value_append_canonical(GString *out, const json_t *value, size_t limit);
/* A tree that owns its keys, which are strings. Unlike a hash table, no choice of keys makes it slow. */
GTree *value_index_new(void);

/* Short, and on one line, for messages. */
struct brief {
    char text[200];
};
struct brief value_brief(const json_t *value);
struct brief value_brief_name(const char *name);
