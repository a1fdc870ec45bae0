/* settings.h: adding to a copy of the settings that a user has given a CLI. */
#pragma once

#include "spec/text/json.h"

/* Parses an object that may have comments and trailing commas. NULL or blank text is an empty one. `source`
 * names it in an error. */
json_t *settings_parse(const char *text, const char *source, GError **error);
/* The object that the keys, up to a NULL, lead to. It is made where it is missing. */
json_t *settings_section(json_t *settings, ...) G_GNUC_NULL_TERMINATED;
/* Takes `value`, and sets it unless the user has. */
void settings_default(json_t *section, const char *key, json_t *value);
/* As ASCII, which also passes for YAML. The caller frees it. */
char *settings_encode(const json_t *settings);
/* Writes `text` to the file `name` below `folder`. */
bool settings_write(const char *folder, const char *name, const char *text, GError **error);
