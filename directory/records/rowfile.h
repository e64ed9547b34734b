/* Files of records to store as rows: JSON Lines, JSON arrays and CSV, as people save them. */
#pragma once

#include "directory/records/lines.h"

enum rowfile_format { ROWFILE_DETECT, ROWFILE_CSV, ROWFILE_JSON };

struct rowfile {
    struct slice text;
    enum rowfile_format format;
    const char *key_field;
    const char *row_field; /* NULL: each row's name is empty */

    /* Set by reading. */
    size_t title_lines; /* above a CSV header */
    bool read_before;   /* without error, so its syntax needs no second check */
};

/* The slices last only as long as the callback. */
struct rowfile_record {
    size_t line; /* where it starts, from 1 */
    struct slice key, row;
    struct slice value; /* a JSON object */
};

typedef bool rowfile_visit(const struct rowfile_record *record, void *context, struct error *error);

/* Visits every record. Fails at the first bad one, or if there is none. A visit that fails with a bad key or
 * file gets "line N: " before its message. */
bool rowfile_read(struct rowfile *file, rowfile_visit *visit, void *context, struct error *error);
