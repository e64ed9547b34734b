/* Pins as the rows of a CSV file. */
#pragma once

#include "directory/records/lines.h"
#include "directory/records/pinfile.h"

/* As pinfile_read(), but a file without rows is no error. */
bool pincsv_read(struct lines lines, const struct pinfile_options *options, pinfile_visit *visit,
                 void *context, struct error *error);

void pincsv_write_header(struct buf *out, enum pinfile_target kind);
void pincsv_write_row(struct buf *out, enum key_type type, struct slice key, struct slice target);
