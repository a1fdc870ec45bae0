#include "spec/text/table.h"

#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <csv.h>
#include <string.h>

#define USUAL_SEPARATORS ",;\t"

/* What JSON spends on a field beside its name and its value. */
enum { FIELD_OVERHEAD = 8 };

struct field {
    const char *text;
    guint offset, column;
};

/* Of its `width` fields, only the `filled` ones that are not empty are kept. */
struct record {
    guint offset, first, filled, width;
};

/* The text, as one separator divides it. */
typedef struct table {
    char separator;
    GArray *records, *fields; /* the first record is the header */
    GStringChunk *strings;
    struct record open;
    guint position, field_start; /* of the byte being read, and of its field */
    guint split;                 /* how many records have several fields */
    GError *error;
    size_t error_offset;
} Table;

static void table_free(struct table *table) {
    g_array_unref(table->records);
    g_array_unref(table->fields);
    g_string_chunk_free(table->strings);
    g_clear_error(&table->error);
    g_free(table);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

#define refuse(table, offset, ...) ((table)->error_offset = (offset), fail(&(table)->error, __VA_ARGS__))

static const struct record *record_at(const struct table *table, guint index) {
    return &g_array_index(table->records, struct record, index);
}

static const struct field *field_at(const struct table *table, const struct record *record, guint index) {
    return &g_array_index(table->fields, struct field, record->first + index);
}

/* The width less any empty fields at the end. */
static guint used_width(const struct table *table, const struct record *record) {
    return field_at(table, record, record->filled - 1)->column + 1;
}

static void end_field(void *bytes, size_t size, void *data) {
    struct table *table = data;
    char *text = size ? g_string_chunk_insert_len(table->strings, bytes, (gssize)size) : NULL;
    if (text && (table->records->len || *g_strstrip(text))) {
        g_array_append_vals(table->fields, &(struct field){text, table->field_start, table->open.width}, 1);
        table->open.filled++;
    }
    table->open.width++;
    table->field_start = table->position + 1;
}

static void end_record(G_GNUC_UNUSED int terminator, void *data) {
    struct table *table = data;
    if (table->open.filled) {
        g_array_append_val(table->records, table->open);
        table->split += table->open.width > 1;
    }
    table->field_start = table->position + 1;
    table->open = (struct record){.offset = table->field_start, .first = table->fields->len};
}

/* By default libcsv takes a tab for padding too. */
static int is_padding(unsigned char c) {
    return c == ' ';
}

static void read_records(struct table *table, const char *text, size_t most_rows) {
    enum { LENIENT = CSV_REPALL_NL, STRICT = LENIENT | CSV_STRICT | CSV_STRICT_FINI };
    struct csv_parser parser;
    csv_init(&parser, LENIENT);
    csv_set_delim(&parser, (unsigned char)table->separator);
    csv_set_space_func(&parser, is_padding);
    csv_set_blk_size(&parser, strlen(text) + 1); /* so that no field is copied as it grows */
    /* A byte at a time, to know each field's place. A quote in a bare field is text, as in 5" nail, but a
     * stray one in a quoted field could swallow the rows below it. */
    for (; text[table->position] && table->records->len <= most_rows + 1; table->position++) {
        csv_set_opts(&parser, parser.quoted ? STRICT : LENIENT);
        if (!csv_parse(&parser, text + table->position, 1, end_field, end_record, table))
            break;
    }
    csv_set_opts(&parser, STRICT);
    if (csv_error(&parser) > CSV_EPARSE)
        refuse(table, table->field_start, "%s", csv_strerror(csv_error(&parser)));
    else if (csv_error(&parser) || csv_fini(&parser, end_field, end_record, table) != 0)
        refuse(table, table->field_start,
               "this quote is not closed at the end of its value" HINT
               "put the whole value in quotes, and write each quote inside it twice");
    else if (table->records->len > most_rows + 1)
        refuse(table, record_at(table, table->records->len - 1)->offset,
               "the table passes the limit of %zu rows" HINT "split it", most_rows);
    csv_free(&parser);
}

/* Whether much of what is below the first record is in columns. */
static bool has_columns(const struct table *table) {
    return table->split >= 2 && 2 * table->split + 1 >= table->records->len;
}

static bool check_for_title(struct table *table) {
    guint wider = 0;
    for (guint i = 1; i < table->records->len; i++)
        wider += record_at(table, i)->filled > 1;
    return record_at(table, 0)->filled > 1 || wider < 2 || !has_columns(table) ||
           refuse(table, record_at(table, 0)->offset,
                  "this line looks like a title above the header" HINT
                  "remove what is above the columns' names; if this does name the only column, quote its "
                  "values");
}

static bool check_header(struct table *table) {
    const struct record *header = record_at(table, 0);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    size_t size = 0;
    for (guint i = 0; i < header->filled; i++) {
        const struct field *name = field_at(table, header, i);
        size += strlen(name->text) + FIELD_OVERHEAD;
        if (!g_hash_table_add(names, (void *)name->text))
            return refuse(table, name->offset,
                          "the header has the column '%s' twice" HINT
                          "rename one; the first row must name the columns",
                          name->text);
    }
    return size * (table->records->len - 1) <= TEXT_FILE_LIMIT ||
           refuse(table, header->offset,
                  "with the columns' names in each row, the table passes the limit of %d MiB" HINT
                  "remove columns, or split it",
                  TEXT_FILE_LIMIT >> 20);
}

static bool check_row(struct table *table, const struct record *row) {
    const struct record *header = record_at(table, 0);
    guint named = used_width(table, header), used = used_width(table, row);
    if (row->width < named || used > header->width)
        return refuse(table, row->offset, "this row has %u value%s, but the header has %u" HINT "%s",
                      row->width, plural(row->width), named,
                      row->width < named
                          ? "give each column a value, if only an empty one, and remove any title or note"
                          : "quote a value that holds the separator, and remove any title above the header");
    for (guint i = 0, name = 0; i < row->filled; i++) {
        guint column = field_at(table, row, i)->column;
        while (name + 1 < header->filled && field_at(table, header, name)->column < column)
            name++;
        if (field_at(table, header, name)->column != column)
            return refuse(table, header->offset,
                          "column %u has values, but its name in the header is empty" HINT
                          "name it, or if this line is a title, remove it",
                          column + 1);
    }
    return true;
}

static struct table *table_new(const char *text, guint start, char separator, size_t most_rows) {
    struct table *table = g_new(struct table, 1);
    *table = (struct table){.separator = separator,
                            .records = g_array_new(false, false, sizeof(struct record)),
                            .fields = g_array_new(false, false, sizeof(struct field)),
                            .strings = g_string_chunk_new(4096),
                            .open.offset = start,
                            .position = start,
                            .field_start = start};
    read_records(table, text, most_rows);
    bool sound = !table->error && table->records->len && check_for_title(table) && check_header(table);
    for (guint i = 1; sound && i < table->records->len; i++)
        sound = check_row(table, record_at(table, i));
    return table;
}

/* How much speaks for a separator. The errors of the likeliest are the ones worth telling. */
enum fit { DIVIDES_NOTHING, DIVIDES_HEADER, DIVIDES_ROWS, MAKES_TABLE };

static enum fit fit_of(const struct table *table) {
    bool divides_header = (table->records->len ? record_at(table, 0) : &table->open)->width > 1;
    if (divides_header && !table->error)
        return MAKES_TABLE;
    if (has_columns(table) && table->error)
        return DIVIDES_ROWS;
    return divides_header ? DIVIDES_HEADER : DIVIDES_NOTHING;
}

static const char *name_of(char separator) {
    return separator == ',' ? "commas" : separator == ';' ? "semicolons" : "tabs";
}

static struct table *likeliest_table(const char *text, size_t most_rows) {
    struct table *best = table_new(text, 0, USUAL_SEPARATORS[0], most_rows);
    for (const char *separator = &USUAL_SEPARATORS[1]; *separator; separator++) {
        g_autoptr(Table) other = strchr(text, *separator) ? table_new(text, 0, *separator, most_rows) : NULL;
        if (other && fit_of(other) == MAKES_TABLE && fit_of(best) == MAKES_TABLE) {
            refuse(best, 0,
                   "the columns could be divided by %s or by %s" HINT
                   "say which in a line above the header, such as sep=%c",
                   name_of(best->separator), name_of(other->separator), best->separator);
            break;
        }
        if (other && fit_of(other) > fit_of(best)) {
            table_free(best);
            best = g_steal_pointer(&other);
        }
    }
    return best;
}

/* The size of Excel's `sep=;` line, or 0. A spreadsheet that saves it again may quote it or pad it. */
static guint read_separator_line(const char *text, char *separator) {
    const char *line = text + (*text == '"');
    if (g_ascii_strncasecmp(line, "sep=", 4) != 0 || !(g_ascii_ispunct(line[4]) || line[4] == '\t'))
        return 0;
    const char *end = line + 5 + strspn(line + 5, "\" " USUAL_SEPARATORS);
    if (*end != '\n')
        return 0;
    *separator = line[4];
    return (guint)(end + 1 - text);
}

static struct table *divide(const char *text, bool is_tsv, size_t most_rows) {
    char separator = '\t';
    guint start = read_separator_line(text, &separator);
    g_autoptr(Table) likeliest =
        start || (is_tsv && strchr(text, '\t')) ? NULL : likeliest_table(text, most_rows);
    /* TSV with no tab is either CSV under the wrong name, or one column whose values may hold anything. */
    if (likeliest && (!is_tsv || fit_of(likeliest) == MAKES_TABLE))
        return g_steal_pointer(&likeliest);
    return table_new(text, start, separator, most_rows);
}

static json_t *row_to_json(const struct table *table, const struct record *row) {
    const struct record *header = record_at(table, 0);
    json_t *object = json_object();
    for (guint i = 0, next = 0; i < header->filled; i++) {
        const struct field *name = field_at(table, header, i);
        bool is_filled = next < row->filled && field_at(table, row, next)->column == name->column;
        json_object_set_new(object, name->text,
                            json_string(is_filled ? field_at(table, row, next++)->text : ""));
    }
    return object;
}

json_t *table_parse(const char *text, bool is_tsv, size_t most_rows, size_t *offset, GError **error) {
    g_autoptr(Table) table = divide(text, is_tsv, most_rows);
    if (table->error) {
        *offset = table->error_offset;
        g_propagate_error(error, g_steal_pointer(&table->error));
        return NULL;
    }
    json_t *rows = json_array();
    for (guint i = 1; i < table->records->len; i++)
        json_array_append_new(rows, row_to_json(table, record_at(table, i)));
    return rows;
}
