/* Records as JSON objects, one after another or in arrays. A value is the object's own text. */
#pragma once

#include "directory/records/rowfile.h"

bool rowjson_read(const struct rowfile *file, struct lines lines, rowfile_visit *visit, void *context,
                  struct error *error);
