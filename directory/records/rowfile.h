/* Files of records to store as rows: JSON Lines, JSON arrays and CSV, as people save them. */
#pragma once

#include "directory/records/lines.h"

enum rowfile_format { ROWFILE_DETECT, ROWFILE_CSV, ROWFILE_JSON };

/* Reads the value of --format, which may be NULL. */
bool rowfile_format_parse(const char *name, enum rowfile_format *format, struct error *error);

enum rowfile_kind {
    ROWFILE_TEXT,   /* a cell, a string or a whole number: what a key may be */
    ROWFILE_SCALAR, /* a fraction, true or false, as it is spelled */
    ROWFILE_NULL,
    ROWFILE_LIST, /* or an object that lies too deep */
};

/* `text` is the key that the field would give. The slices last only as long as the call. */
typedef void rowfile_visit_field(struct slice name, enum rowfile_kind kind, struct slice text, void *context);

struct rowfile {
    struct slice text;
    enum rowfile_format format;
    const char *key_field;
    const char *row_field; /* NULL: each row's name is empty */
    struct inflow *inflow; /* read once, in place of `text` */

    /* If set, it gets each field before the record is visited, and records have no key or row.
     * key_field may then be NULL, and only helps to find a CSV header. */
    rowfile_visit_field *visit_field;
    void *field_context;

    /* Set by reading. */
    size_t title_lines; /* above a CSV header */
    bool read_before;   /* without error, so its syntax needs no second check */
};

/* The slices last only as long as the callback. */
struct rowfile_record {
    size_t line; /* where it starts, from 1 */
    struct slice key, row;
    struct slice value; /* a JSON object */
    size_t bytes;       /* of the value; with visit_field, a CSV row's count leaves out JSON's escapes */
};

typedef bool rowfile_visit(const struct rowfile_record *record, void *context, struct error *error);

/* Visits every record. Fails at the first bad one, or if there is none. A visit that fails with a bad key or
 * file gets "line N: " before its message. */
bool rowfile_read(struct rowfile *file, rowfile_visit *visit, void *context, struct error *error);
