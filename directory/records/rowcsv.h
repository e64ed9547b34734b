/* Records as CSV. A value is a JSON object of the row's cells, as strings, under the header's names. */
#pragma once

#include "directory/records/rowfile.h"

bool rowcsv_read(struct rowfile *file, struct lines lines, rowfile_visit *visit, void *context,
                 struct error *error);
