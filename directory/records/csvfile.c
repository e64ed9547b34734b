#include "directory/records/csvfile.h"

#include <csv.h>

enum {
    COLUMNS_MAX = 16384, /* as many as a spreadsheet has */
    HEADER_SEARCH_BYTES = 64 * 1024,
    GUESS_ROWS = 100,
};

struct csvfile {
    struct csv_parser parser;
    struct lines lines;
    struct lines above_header;
    size_t header_count;
    uint8_t separator;

    /* The row being read. */
    struct slice raw; /* the file from the next cell on */
    bool ended;
    size_t cells_seen;
    size_t count;
    size_t text_len;
    struct csvfile_cell cells[COLUMNS_MAX];
    uint8_t text[LINES_MAX_BYTES];
};

/* Also the only way to clear libcsv's state after an error. */
static void use_separator(struct csvfile *csv, char separator)
{
    csv_free(&csv->parser);
    csv_init(&csv->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_blk_size(&csv->parser, 16 * 1024);
    csv_set_delim(&csv->parser, separator);
    csv->separator = separator;
}

struct csvfile *csvfile_new(struct lines lines)
{
    struct csvfile *csv = g_new0(struct csvfile, 1);
    csv->lines = lines;
    return csv;
}

void csvfile_free(struct csvfile *csv)
{
    csv_free(&csv->parser);
    g_free(csv);
}

static size_t skip_padding(const struct csvfile *csv, size_t at)
{
    const uint8_t *raw = csv->raw.data;
    while (at < csv->raw.len && (raw[at] == ' ' || raw[at] == '\t') && raw[at] != csv->separator)
        at++;
    return at;
}

/* libcsv does not say whether a cell was quoted, so follow it through the file. In strict mode a cell's
 * text fixes how many bytes it took. */
static bool pass_cell(struct csvfile *csv, struct slice text)
{
    size_t at = skip_padding(csv, 0);
    bool quoted = at < csv->raw.len && csv->raw.data[at] == '"';
    at = skip_padding(csv, at + (quoted ? csv_write(NULL, 0, text.data, text.len) : text.len));
    at = MIN(at + 1, csv->raw.len);
    csv->raw = slice_of(csv->raw.data + at, csv->raw.len - at);
    return quoted;
}

static void on_cell(void *data, size_t len, void *context)
{
    struct csvfile *csv = context;
    if (++csv->cells_seen > COLUMNS_MAX)
        return;
    struct slice text = slice_of(memcpy(csv->text + csv->text_len, data, len), len);
    csv->text_len += len;
    csv->cells[csv->cells_seen - 1] = (struct csvfile_cell){text, pass_cell(csv, text)};
    if (len)
        csv->count = csv->cells_seen;
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    ((struct csvfile *)context)->ended = true;
}

static bool parse_failed(struct csvfile *csv, size_t first, size_t last, struct error *error)
{
    if (csv_error(&csv->parser) != CSV_EPARSE)
        return error_no_memory(error);
    if (first != last)
        return error_set(error, ERR_BAD_FILE, "line %zu: a quote is not closed before the one on line %zu",
                         first, last);
    return error_set(error, ERR_BAD_FILE,
                     "line %zu: a stray quote; put the whole cell in quotes and double each quote inside it",
                     first);
}

/* Gives libcsv one line at a time, so that it never reads past the row. */
static bool read_row(struct csvfile *csv, struct lines *lines, struct csvfile_row *row, struct error *error)
{
    lines_skip_bom(lines);
    size_t first = lines->number + 1, bytes = 0;
    csv->raw = lines->rest;
    csv->ended = false;
    csv->cells_seen = csv->count = csv->text_len = 0;
    while (!csv->ended && lines->rest.len) {
        struct slice line;
        if (!lines_next(lines, &line, error))
            return false;
        bytes += line.len;
        if (bytes > sizeof csv->text)
            return error_set(error, ERR_BAD_FILE, "line %zu: a quote is not closed within 1 MiB", first);
        if (csv_parse(&csv->parser, line.data, line.len, on_cell, on_row_end, csv) != line.len)
            return parse_failed(csv, first, lines->number, error);
    }
    if (!csv->ended && csv_fini(&csv->parser, on_cell, on_row_end, csv) != 0)
        return error_set(error, ERR_BAD_FILE, "line %zu: a quote is not closed", first);
    if (csv->cells_seen > COLUMNS_MAX)
        return error_set(error, ERR_BAD_FILE, "line %zu: more than %d cells", first, COLUMNS_MAX);
    *row = (struct csvfile_row){first, csv->count, csv->cells, csv->cells_seen > 1};
    return true;
}

/* A title need not be CSV, so a row that cannot be read just has no cells. */
static struct csvfile_row try_row(struct csvfile *csv, struct lines *lines, char separator)
{
    struct csvfile_row row = {0};
    struct error ignored;
    use_separator(csv, separator);
    read_row(csv, lines, &row, &ignored);
    return row;
}

static bool is_comment(const struct csvfile_row *row)
{
    return row->cells[0].text.len && row->cells[0].text.data[0] == '#';
}

/* Ranks a row as the header to name in a message: best is one of several cells above a row as wide. */
static int header_likeness(struct csvfile *csv, const struct csvfile_row *row, struct lines below)
{
    if (!row->count)
        return 0;
    if (row->count == 1 || is_comment(row))
        return 1;
    return try_row(csv, &below, csv->separator).count == row->count ? 3 : 2;
}

/* Excel reads a first line such as "sep=;" as the choice of separator. Returns 0 for any other line. */
static char declared_separator(struct slice line)
{
    if (line.len < 5 || lines_trim(line).len > 5 || g_ascii_strncasecmp((const char *)line.data, "sep=", 4))
        return 0;
    return g_ascii_ispunct(line.data[4]) && line.data[4] != '"' ? line.data[4] : 0;
}

bool csvfile_find_header(struct csvfile *csv, csvfile_is_header *is_header, const void *context,
                         struct csvfile_row *header, struct error *error)
{
    char separators[] = ",;\t", likeliest_separator = ',';
    struct lines next = csv->lines, likeliest = {0};
    int best = 0;
    while (next.rest.len && csv->lines.rest.len - next.rest.len < HEADER_SEARCH_BYTES) {
        struct lines start = next;
        struct slice line;
        if (!lines_next(&next, &line, error))
            return false;
        if (next.number == 1 && declared_separator(line)) {
            g_snprintf(separators, sizeof separators, "%c", declared_separator(line));
            continue;
        }
        for (const char *separator = separators; *separator; separator++) {
            struct lines below = start;
            *header = try_row(csv, &below, *separator);
            if (is_header(header, context)) {
                csv->lines = below;
                csv->header_count = header->count;
                return true;
            }
            int likeness = header_likeness(csv, header, below);
            if (likeness > best) {
                best = likeness;
                likeliest = start;
                likeliest_separator = *separator;
            }
        }
        csv->above_header = start;
    }
    *header = try_row(csv, &likeliest, likeliest_separator);
    return true;
}

/* The top of a file under one separator, without its blank lines and comments. */
struct outline {
    char separator;
    size_t count;
    struct outline_row {
        struct lines above, start;
        size_t filled, width; /* without and with the empty cells at its end */
    } rows[GUESS_ROWS];
    size_t width, agreeing; /* the commonest width above 1, and the rows that have it */
};

static void outline_read(struct csvfile *csv, struct lines next, char separator, struct outline *outline)
{
    *outline = (struct outline){separator};
    struct lines above = {0};
    while (next.rest.len && outline->count < GUESS_ROWS &&
           (csv->lines.rest.len - next.rest.len < HEADER_SEARCH_BYTES || outline->count == 1)) {
        struct lines start = next;
        struct csvfile_row row = try_row(csv, &next, separator);
        /* A column may be named "#" or "#id". */
        if (row.count && !slice_starts(row.cells[0].text, slice_text("# ")))
            outline->rows[outline->count++] = (struct outline_row){above, start, row.count, csv->cells_seen};
        above = start;
    }
    for (size_t i = 0; i < outline->count; i++) {
        size_t width = outline->rows[i].width, agreeing = 0;
        for (size_t j = 0; j < outline->count; j++)
            agreeing += width > 1 && outline->rows[j].width == width;
        if (agreeing > outline->agreeing) {
            outline->agreeing = agreeing;
            outline->width = width;
        }
    }
}

/* A title is narrower than the row under it, or than most rows. */
static const struct outline_row *outline_header(const struct outline *outline)
{
    const struct outline_row *row = outline->rows, *end = row + outline->count;
    for (; row + 1 < end; row++) {
        ptrdiff_t wider = 0;
        for (const struct outline_row *below = row + 1; below < end; below++)
            wider += below->filled > row->filled;
        if (row[1].filled <= row->filled && 2 * wider < end - row - 1)
            break;
    }
    return row;
}

bool csvfile_guess_header(struct csvfile *csv, struct csvfile_row *header, struct error *error)
{
    struct lines top = csv->lines, second = top;
    struct slice line;
    if (!lines_next(&second, &line, error))
        return false;
    const char declared[] = {declared_separator(line), 0};
    struct outline best = {0}, outline;
    for (const char *separator = *declared ? declared : ",;\t"; *separator; separator++) {
        outline_read(csv, *declared ? second : top, *separator, &outline);
        if (!best.separator || outline.agreeing > best.agreeing ||
            (outline.agreeing == best.agreeing && outline.width > best.width))
            best = outline;
    }
    use_separator(csv, best.separator);
    if (best.count) {
        csv->above_header = outline_header(&best)->above;
        csv->lines = outline_header(&best)->start;
    }
    if (!read_row(csv, &csv->lines, header, error))
        return false;
    csv->header_count = header->count;
    return true;
}

struct csvfile_row csvfile_above_header(struct csvfile *csv)
{
    struct lines above = csv->above_header;
    struct csvfile_row row = try_row(csv, &above, csv->separator);
    use_separator(csv, csv->separator);
    return row.count && !is_comment(&row) ? row : (struct csvfile_row){0};
}

bool csvfile_next(struct csvfile *csv, struct csvfile_row *row, struct error *error)
{
    row->count = 0;
    while (!row->count && lines_refill(&csv->lines))
        if (!read_row(csv, &csv->lines, row, error))
            return false;
    if (row->count > csv->header_count)
        return error_set(error, ERR_BAD_FILE,
                         "line %zu: %zu cells, but the header has %zu; put quotes around a cell that holds "
                         "%s, or give the extra column a header",
                         row->line, row->count, csv->header_count, quote(slice_of(&csv->separator, 1)).text);
    return true;
}
