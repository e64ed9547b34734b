#include "directory/records/pinfile.h"

#include "directory/records/jsontext.h"
#include "directory/records/pincolumns.h"
#include "directory/records/pincsv.h"
#include "directory/records/pinjsonl.h"

struct visitor {
    pinfile_visit *visit;
    void *context;
    bool visited;
};

static bool note_visit(const struct pinfile_row *row, void *context, struct error *error)
{
    struct visitor *visitor = context;
    visitor->visited = true;
    return visitor->visit(row, visitor->context, error);
}

bool pinfile_read(struct slice file, const struct pinfile_options *options, pinfile_visit *visit,
                  void *context, struct error *error)
{
    struct slice key_name = slice_text(pincolumns_key_name(options));
    if (options->target_column && names_same(key_name, options->target_column))
        return error_set(error, ERR_BAD_FILE, "column %s cannot be both the key and the target",
                         quote(key_name).text);
    struct lines lines;
    if (!lines_open(&lines, file, error))
        return false;
    if (!lines_trim(lines.rest).len)
        return error_set(error, ERR_BAD_FILE, "the file has no rows");

    bool jsonl =
        options->format == PINFILE_DETECT ? jsontext_detect(lines.rest) : options->format == PINFILE_JSONL;
    struct visitor visitor = {visit, context};
    if (!(jsonl ? pinjsonl_read : pincsv_read)(lines, options, note_visit, &visitor, error))
        return false;
    return visitor.visited || error_set(error, ERR_BAD_FILE, "the file has no rows");
}

void pinfile_write_header(struct buf *out, enum pinfile_format format, enum pinfile_target kind)
{
    if (format != PINFILE_JSONL)
        pincsv_write_header(out, kind);
}

void pinfile_write_row(struct buf *out, enum pinfile_format format, enum key_type type, struct slice key,
                       enum pinfile_target kind, struct slice target)
{
    if (format == PINFILE_JSONL)
        pinjsonl_write_row(out, key, kind, target);
    else
        pincsv_write_row(out, type, key, target);
}
