#include "directory/records/rowcsv.h"

#include "common/json/json.h"
#include "directory/records/keycell.h"
#include "directory/records/names.h"

struct header {
    struct names_search key, row;
    size_t key_column, row_column;
    GPtrArray *names;
    struct slice *labels; /* the names again, with their lengths */
};

static struct header header_search(const struct csvfile_row *row, const struct rowfile *file)
{
    struct header header = {{file->key_field}, {file->row_field}};
    for (size_t i = 0; i < row->count; i++) {
        if (names_offer(&header.key, row->cells[i].text))
            header.key_column = i;
        if (names_offer(&header.row, row->cells[i].text))
            header.row_column = i;
    }
    return header;
}

static bool is_header(const struct csvfile_row *row, const void *file)
{
    struct header header = header_search(row, file);
    return header.key.matches && (header.row.matches || !header.row.wanted);
}

static bool header_read(const struct csvfile_row *row, struct header *header, struct error *error)
{
    AUTO_BUF found = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *repeated = NULL;
    for (size_t i = 0; i < row->count; i++) {
        char *name = g_strndup((const char *)row->cells[i].text.data, row->cells[i].text.len);
        g_ptr_array_add(header->names, name);
        header->labels[i] = slice_text(name);
        names_list(&found, row->cells[i].text);
        if (*name && !g_hash_table_add(seen, name))
            repeated = name;
    }
    if (!names_check(&header->key, "column", &found, error) ||
        !names_check(&header->row, "column", &found, error))
        return false;
    return !repeated || error_set(error, ERR_BAD_FILE, "more than one column is named %s; rename the others",
                                  quote(slice_text(repeated)).text);
}

/* Sorting a file moves its header down, and the records above it would be dropped as a title. */
static bool title_check(struct csvfile_row title, const struct header *header, struct error *error)
{
    if (title.count * 2 <= header->names->len || !csvfile_cell(&title, header->key_column).text.len)
        return true;
    return error_set(error, ERR_BAD_FILE,
                     "line %zu: this looks like a record, but the header is below it; move the header to the "
                     "top, or start this line with # if it is a title",
                     title.line);
}

enum row_kind { RECORD, SAME_HEADER, OTHER_HEADER };

/* Concatenated files repeat their header, perhaps in another order. */
static enum row_kind row_classify(const struct csvfile_row *row, const GPtrArray *names)
{
    if (row->count != names->len || row->count == 1)
        return RECORD;
    enum row_kind kind = SAME_HEADER;
    for (size_t i = 0; i < row->count; i++) {
        if (names_same(row->cells[i].text, names->pdata[i]))
            continue;
        size_t other = 0;
        while (other < names->len && !names_same(row->cells[i].text, names->pdata[other]))
            other++;
        if (other == names->len)
            return RECORD;
        kind = OTHER_HEADER;
    }
    return kind;
}

static bool value_write(const struct csvfile_row *row, const GPtrArray *names, struct buf *out,
                        struct error *error)
{
    size_t unnamed = 0;
    out->len = 0;
    for (size_t i = 0; i < names->len; i++) {
        struct slice name = slice_text(names->pdata[i]), text = csvfile_cell(row, i).text;
        if (!name.len && !text.len)
            continue;
        /* One may stand under "", as the index that pandas writes does. */
        if (!name.len && unnamed++)
            return error_set(error, ERR_BAD_FILE, "column %zu has a cell but no name; give it a header",
                             i + 1);
        buf_add_byte(out, out->len ? ',' : '{');
        json_add_key(out, name);
        buf_add_byte(out, ':');
        json_add_key(out, text);
    }
    buf_add_byte(out, '}');
    return !out->failed || error_no_memory(error);
}

/* Gives the length of the value that the row would have. */
static size_t fields_visit(const struct rowfile *file, const struct header *header,
                           const struct csvfile_row *row, struct buf *scratch)
{
    size_t bytes = strlen("}");
    for (size_t i = 0; i < header->names->len; i++) {
        struct csvfile_cell cell = csvfile_cell(row, i);
        struct slice name = header->labels[i], key;
        struct error badly_escaped;
        if (name.len || cell.text.len)
            bytes += name.len + cell.text.len + strlen(",\"\":\"\"");
        if (name.len)
            file->visit_field(name, ROWFILE_TEXT,
                              keycell_read(cell, scratch, &key, &badly_escaped) ? key : cell.text,
                              file->field_context);
    }
    return bytes;
}

static bool records_read(const struct rowfile *file, struct csvfile *csv, const struct header *header,
                         rowfile_visit *visit, void *context, struct error *error)
{
    AUTO_BUF key = {0};
    AUTO_BUF value = {0};
    size_t total_line = 0;
    struct csvfile_row row;
    while (csvfile_next(csv, &row, error)) {
        if (!row.count)
            return !total_line || error_set(error, ERR_BAD_FILE,
                                            "line %zu: this looks like a total; remove it, or put the key in "
                                            "quotes if it is a record",
                                            total_line);
        /* Under a key in the first column, a footer would pass for a record. */
        if (!row.separated && header->names->len > 1)
            return error_set(
                error, ERR_BAD_FILE,
                "line %zu: %s is one cell, but the header has %u; remove the line if it is a note", row.line,
                quote(row.cells[0].text).text, header->names->len);
        enum row_kind kind = row_classify(&row, header->names);
        if (kind == SAME_HEADER)
            continue;
        if (kind == OTHER_HEADER)
            return error_set(error, ERR_BAD_FILE,
                             "line %zu: a header with its columns in another order; load each file by itself",
                             row.line);
        struct csvfile_cell cell = csvfile_cell(&row, header->key_column);
        total_line = !cell.quoted && names_same(cell.text, "total") ? row.line : 0;
        struct rowfile_record record = {row.line};
        if (file->visit_field)
            record.bytes = fields_visit(file, header, &row, &key);
        else if (keycell_read(cell, &key, &record.key, error) &&
                 value_write(&row, header->names, &value, error))
            record.bytes = value.len;
        else
            return error_prefix(error, "line %zu", row.line);
        if (header->row.wanted)
            record.row = csvfile_cell(&row, header->row_column).text;
        record.value = buf_slice(&value);
        if (!visit(&record, context, error))
            return false;
    }
    return false;
}

/* With no name to go by, a first record would pass for the header. */
static bool guess_check(const struct csvfile_row *row, struct error *error)
{
    for (size_t i = 0; i < row->count; i++) {
        struct slice text = row->cells[i].text;
        g_autofree char *name = g_strndup((const char *)text.data, text.len);
        if (g_regex_match_simple("^-?\\d[-\\d.,:/TZ+ ]*$", name, G_REGEX_RAW, 0))
            return error_set(error, ERR_BAD_FILE,
                             "line %zu: this looks like a record, since it holds %s; add a header, or if "
                             "this is one, name a column with --key",
                             row->line, quote(text).text);
    }
    return true;
}

static bool header_find(struct csvfile *csv, const struct rowfile *file, struct csvfile_row *row,
                        struct header *header, struct error *error)
{
    if (file->key_field) {
        if (!csvfile_find_header(csv, is_header, file, row, error))
            return false;
        *header = header_search(row, file);
        if (header->key.matches || !file->visit_field)
            return true;
    }
    *header = (struct header){0};
    return csvfile_guess_header(csv, row, error) && guess_check(row, error);
}

bool rowcsv_read(struct rowfile *file, struct lines lines, rowfile_visit *visit, void *context,
                 struct error *error)
{
    g_autoptr(csvfile_t) csv = csvfile_new(lines);
    struct csvfile_row row;
    struct header header;
    if (!header_find(csv, file, &row, &header, error))
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct slice *labels = g_new(struct slice, row.count);
    header.names = names;
    header.labels = labels;
    if (!header_read(&row, &header, error))
        return error_set(error, ERR_BAD_FILE, "line %zu: %s%s", MAX(row.line, 1), error->message,
                         row.count > 1 || file->format == ROWFILE_CSV
                             ? ""
                             : "; the file was read as CSV, since it does not start with { or [");
    file->title_lines = row.line - 1;
    return title_check(csvfile_above_header(csv), &header, error) &&
           records_read(file, csv, &header, visit, context, error);
}
