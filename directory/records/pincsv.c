#include "directory/records/pincsv.h"

#include "directory/records/keycell.h"
#include "directory/records/pincolumns.h"

static struct pincolumns columns_of(const struct csvfile_row *row, const struct pinfile_options *options)
{
    struct pincolumns columns = {.options = options};
    for (size_t i = 0; i < row->count; i++)
        pincolumns_add(&columns, row->cells[i].text);
    return columns;
}

static bool is_header(const struct csvfile_row *row, const void *options)
{
    struct pincolumns columns = columns_of(row, options);
    return pincolumns_found(&columns);
}

static bool check_header(const struct csvfile_row *header, const struct pincolumns *columns,
                         struct error *error)
{
    if (pincolumns_found(columns))
        return pincolumns_check_unique(columns, "column", error) ||
               error_prefix(error, "line %zu", header->line);
    AUTO_BUF found = {0};
    for (size_t i = 0; i < header->count; i++)
        names_list(&found, header->cells[i].text);
    pincolumns_missing(columns, "column", &found, error);
    return error_set(error, ERR_BAD_FILE, "line %zu: the header has %s", MAX(header->line, 1),
                     error->message);
}

/* A number, or a name such as db-2 where agents are possible. A date in a title is neither. */
static bool could_be_target(struct slice text, enum pinfile_target kind)
{
    size_t digits = 0, letters = 0, marks = 0;
    for (size_t i = 0; i < text.len; i++) {
        digits += g_ascii_isdigit(text.data[i]);
        letters += g_ascii_isalpha(text.data[i]);
        marks += text.data[i] == '_' || text.data[i] == '-' || text.data[i] == '.';
    }
    if (letters)
        return kind != PINFILE_PARTITION && digits + letters + marks == text.len;
    return digits && digits == text.len;
}

/* Sorting a file moves its header down, and the pins above it would be dropped as a title. */
static bool check_title(const struct csvfile_row *title, const struct pincolumns *columns,
                        struct error *error)
{
    if (title->count > columns->count || !csvfile_cell(title, columns->key).text.len ||
        !could_be_target(csvfile_cell(title, columns->target).text, columns->kind))
        return true;
    return error_set(error, ERR_BAD_FILE,
                     "line %zu: this looks like a pin, but the header is below it; move the header to the "
                     "top, or start this line with # if it is a title",
                     title->line);
}

/* A header quotes all its names or none, which leaves "key",agent free to be a pin. */
static bool repeats_header(struct csvfile_cell key, struct csvfile_cell target,
                           const struct pincolumns *columns)
{
    return names_same(target.text, pincolumns_target_name(columns->options, columns->kind)) &&
           names_same(key.text, pincolumns_key_name(columns->options)) && key.quoted == target.quoted;
}

static bool check_filled(struct csvfile_cell key, struct csvfile_cell target,
                         const struct pincolumns *columns, struct error *error)
{
    if (!key.text.len)
        return error_set(error, ERR_BAD_FILE, "the key is empty");
    if (!target.text.len)
        return error_set(error, ERR_BAD_FILE, "column %s is empty for key %s",
                         quote(slice_text(pincolumns_target_name(columns->options, columns->kind))).text,
                         quote(key.text).text);
    return true;
}

/* The targets so far, added up as a spreadsheet would. */
struct total {
    uint64_t sum;
    size_t terms;
};

/* A spreadsheet's total row would otherwise pin the key "Total". */
static bool check_not_total(struct csvfile_cell key, struct slice target, struct total *total,
                            struct error *error)
{
    uint64_t number = 0;
    for (size_t i = 0; i < target.len; i++) {
        if (!g_ascii_isdigit(target.data[i]))
            return true;
        number = number * 10 + (target.data[i] - '0');
    }
    if (number && number == total->sum && total->terms > 1 && !key.quoted && names_same(key.text, "total"))
        return error_set(
            error, ERR_BAD_FILE,
            "this is the total of the rows above; remove it, or put the key in quotes if it is a pin");
    total->sum += number;
    total->terms++;
    return true;
}

bool pincsv_read(struct lines lines, const struct pinfile_options *options, pinfile_visit *visit,
                 void *context, struct error *error)
{
    g_autoptr(csvfile_t) csv = csvfile_new(lines);
    struct csvfile_row row;
    if (!csvfile_find_header(csv, is_header, options, &row, error))
        return false;
    struct pincolumns columns = columns_of(&row, options);
    if (!check_header(&row, &columns, error))
        return false;
    row = csvfile_above_header(csv);
    if (!check_title(&row, &columns, error))
        return false;

    AUTO_BUF scratch = {0};
    struct total total = {0};
    while (csvfile_next(csv, &row, error)) {
        if (!row.count)
            return true;
        struct csvfile_cell key = csvfile_cell(&row, columns.key),
                            target = csvfile_cell(&row, columns.target);
        if (repeats_header(key, target, &columns))
            continue;
        struct pinfile_row pin = {.line = row.line, .target = target.text, .kind = columns.kind};
        if (!check_filled(key, target, &columns, error) ||
            !check_not_total(key, target.text, &total, error) ||
            !keycell_read(key, &scratch, &pin.key, error) || !visit(&pin, context, error))
            return error_prefix(error, "line %zu", row.line);
    }
    return false;
}

void pincsv_write_header(struct buf *out, enum pinfile_target kind)
{
    buf_add_text(out, kind == PINFILE_AGENT ? "key,agent\n" : "key,partition\n");
}

/* Left bare, these could read back as a repeated header or a total. */
static bool is_row_label(struct slice key)
{
    return (key.len == 3 && names_same(key, "key")) || (key.len == 5 && names_same(key, "total"));
}

void pincsv_write_row(struct buf *out, enum key_type type, struct slice key, struct slice target)
{
    /* A spreadsheet takes -5 as the number that it is. */
    if (type == KEY_INT)
        buf_add(out, key.data, key.len);
    else
        keycell_write(out, key, is_row_label(key));
    buf_add_byte(out, ',');
    buf_add(out, target.data, target.len);
    buf_add_byte(out, '\n');
}
