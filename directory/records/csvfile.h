/* CSV as people save it: finds the header and the separator, then gives rows with their line numbers. */
#pragma once

#include <glib.h>

#include "directory/records/lines.h"

typedef struct csvfile csvfile_t;

struct csvfile_cell {
    struct slice text; /* without its quotes or padding */
    bool quoted;
};

/* Lasts until the next call on its file. Empty cells at the end are not counted. */
struct csvfile_row {
    size_t line; /* where the row starts */
    size_t count;
    const struct csvfile_cell *cells;
    bool separated; /* it holds a separator, if only before empty cells */
};

typedef bool csvfile_is_header(const struct csvfile_row *row, const void *context);

/* Borrows the file's bytes. */
struct csvfile *csvfile_new(struct lines lines);
void csvfile_free(struct csvfile *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(csvfile_t, csvfile_free)

/* Finds the first row that is_header accepts under some separator. If there is none near the top, `header`
 * is the row that looks most like one, for the caller's message; it has no cells if nothing does. */
bool csvfile_find_header(struct csvfile *csv, csvfile_is_header *is_header, const void *context,
                         struct csvfile_row *header, struct error *error);

/* For a caller that knows no column's name: takes the separator that gives the most rows one width, and the
 * first row that is as wide as those below it. It has no cells if there is none. */
bool csvfile_guess_header(struct csvfile *csv, struct csvfile_row *header, struct error *error);

/* The line just above the header; no cells if it is blank, a # comment or not CSV. */
struct csvfile_row csvfile_above_header(struct csvfile *csv);

/* The next row that is not blank; no cells at the end of the file. Fails on one wider than the header. */
bool csvfile_next(struct csvfile *csv, struct csvfile_row *row, struct error *error);

/* A short row has empty cells at its end. */
static inline struct csvfile_cell csvfile_cell(const struct csvfile_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : (struct csvfile_cell){0};
}
