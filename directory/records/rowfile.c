#include "directory/records/rowfile.h"

#include "directory/records/jsontext.h"
#include "directory/records/rowcsv.h"
#include "directory/records/rowjson.h"

struct reading {
    const struct rowfile *file;
    rowfile_visit *visit;
    void *context;
    size_t records;
};

bool rowfile_format_parse(const char *name, enum rowfile_format *format, struct error *error)
{
    *format = !name ? ROWFILE_DETECT : g_str_equal(name, "csv") ? ROWFILE_CSV : ROWFILE_JSON;
    return !name || name_is_listed("csv, json, jsonl", name) ||
           error_set(error, ERR_BAD_REQUEST, "--format must be csv, json or jsonl");
}

static bool record_check(const struct rowfile *file, const struct rowfile_record *record, struct error *error)
{
    if (!record->key.len)
        return error_set(error, ERR_BAD_FILE, "the key, %s, is empty",
                         quote(slice_text(file->key_field)).text);
    if (file->row_field && !record->row.len)
        return error_set(error, ERR_BAD_FILE, "the row's name, %s, is empty",
                         quote(slice_text(file->row_field)).text);
    if (record->row.len > PARTDIR_ROW_MAX)
        return error_set(error, ERR_BAD_FILE, "the row's name is %zu bytes long; the limit is %d",
                         record->row.len, PARTDIR_ROW_MAX);
    return record->value.len <= PARTDIR_VALUE_MAX ||
           error_set(error, ERR_BAD_FILE, "the value is %zu bytes long; the limit is 1 MiB",
                     record->value.len);
}

static bool record_take(const struct rowfile_record *record, void *context, struct error *error)
{
    struct reading *reading = context;
    reading->records++;
    if ((reading->file->visit_field || record_check(reading->file, record, error)) &&
        reading->visit(record, reading->context, error))
        return true;
    return (error->code == ERR_BAD_FILE || error->code == ERR_BAD_KEY) &&
           error_prefix(error, "line %zu", record->line);
}

/* A comment or a Markdown fence above JSON would otherwise be reported as bad CSV. */
static bool json_follows_title(struct lines lines)
{
    struct slice title;
    struct error ignored;
    return lines.rest.len && lines_next(&lines, &title, &ignored) && jsontext_detect(lines.rest);
}

static bool records_visit(struct rowfile *file, rowfile_visit *visit, void *context, struct error *error)
{
    struct reading reading = {file, visit, context};
    struct lines lines;
    if (!lines_open(&lines, file->inflow ? inflow_slide(file->inflow, (struct slice){0}) : file->text, error))
        return false;
    lines.inflow = file->inflow;
    bool json = file->format == ROWFILE_DETECT ? jsontext_detect(lines.rest) : file->format == ROWFILE_JSON;
    bool titled = !json && file->format == ROWFILE_DETECT && json_follows_title(lines);
    if (lines_trim(lines.rest).len && !(json ? rowjson_read(file, lines, record_take, &reading, error)
                                             : rowcsv_read(file, lines, record_take, &reading, error)))
        return titled &&
               error_set(error, error->code, "%s; if it is JSON, remove its first line", error->message);
    file->read_before = true;
    return reading.records || error_set(error, ERR_BAD_FILE, "the file has no records");
}

bool rowfile_read(struct rowfile *file, rowfile_visit *visit, void *context, struct error *error)
{
    bool ok = records_visit(file, visit, context, error);
    return (!file->inflow || inflow_check(file->inflow, error)) && ok;
}
