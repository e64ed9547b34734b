/* Pins as JSON Lines: one object on each line. */
#pragma once

#include "directory/records/lines.h"
#include "directory/records/pinfile.h"

/* As pinfile_read(), but a file without rows is no error. */
bool pinjsonl_read(struct lines lines, const struct pinfile_options *options, pinfile_visit *visit,
                   void *context, struct error *error);

void pinjsonl_write_row(struct buf *out, struct slice key, enum pinfile_target kind, struct slice target);
