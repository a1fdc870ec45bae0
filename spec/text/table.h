/* table.h: CSV and TSV, as spreadsheets save them. */
#pragma once

#include "spec/text/json.h"

/* Reads UTF-8 `text`, whose lines end in LF, as a list with an object for each row below the header. Every
 * value is a string. A first line such as `sep=;` gives the separator. Without one it is whichever of the
 * comma, the semicolon and the tab makes a table, though TSV with any tab in it is divided by tabs. Empty
 * rows, and columns with no name and no value, are left out. On an error, returns NULL and sets *offset to
 * its place in the text. */
json_t *table_parse(const char *text, bool is_tsv, size_t most_rows, size_t *offset, GError **error);
