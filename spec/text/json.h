/* json.h: what fleetrun adds to Jansson: forgiving reads of what programs print, and writing straight
 * into a buffer, since building a json_t for each event would cost more than starting its command. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* For containers that own json_t values. */
void json_release(void *value);

enum { JSON_DEPTH_LIMIT = 1000 };

/* Parses one value. Bytes that are not UTF-8, NULs and halves of surrogate pairs become U+FFFD. */
json_t *json_parse(const char *bytes, size_t size, GError **error);
json_t *json_read(const char *bytes, size_t size, int depth_limit);
/* Parses an answer that is JSON, bare or in its one code fence. */
json_t *json_parse_answer(const char *text, GError **error);
/* The same for what a program printed, which may be in colour. */
json_t *json_parse_printed(const char *text, GError **error);

/* NULL, 0 or false where the member is missing or of another type. */
const char *json_text(const json_t *object, const char *key);
gint64 json_count(const json_t *object, const char *key);
gint64 json_as_count(const json_t *value);
bool json_flag(const json_t *object, const char *key);

/* A string as itself, anything else as compact JSON. */
void json_append_plain(GString *out, const json_t *value);

/* Writing. Text must be UTF-8. A put adds the comma that it needs, and its key unless that is NULL. */
void json_put(GString *out, const char *key, const json_t *value);
void json_put_text(GString *out, const char *key, const char *text); /* nothing for NULL */
void json_put_count(GString *out, const char *key, gint64 count);
void json_put_real(GString *out, const char *key, double real);
/* A literal such as "true", or the "{" or "[" that the caller closes. */
void json_put_raw(GString *out, const char *key, const char *raw);
/* The inside of a string, with no quotes around it. */
void json_append_escaped(GString *out, const char *text, size_t size);

/* As json_equal, but 1.0 is 1, since that is how it is stored. Either may be NULL. */
bool json_same(const json_t *a, const json_t *b);
