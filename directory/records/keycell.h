/* A key as a CSV cell that reads back exactly and that no spreadsheet runs as a formula.
 * An unquoted cell that starts with an apostrophe and one of = + - @ % is percent-encoded. */
#pragma once

#include "directory/records/csvfile.h"

/* `key` borrows from cell or scratch. */
bool keycell_read(struct csvfile_cell cell, struct buf *scratch, struct slice *key, struct error *error);

/* key is not empty. With always_quote, it is quoted even where it could stand bare. */
void keycell_write(struct buf *out, struct slice key, bool always_quote);
