/* What a source sends a target. A chunk is its format, its serial number from 1, and records that each begin
 * with their kind. A table is an index into the settings; columns are in the order of struct relation. */
#pragma once

#include "router/base/wire.h"

#define CHUNK_FORMAT 1

enum record {
    RECORD_SCHEMA,  /* the catalog's digest */
    RECORD_COPY,    /* a table, and to the end of the chunk its rows as COPY gives them, with no header */
    RECORD_INSERT,  /* a table, and a cell for each column */
    RECORD_UPDATE,  /* a table, a cell for each key column as it was, and one for each column */
    RECORD_DELETE,  /* a table, and a cell for each key column. The row may be any tenant's. */
    RECORD_SUM,     /* the point at which the source took its checksum; ends its chunk */
    RECORD_COMPARE, /* that checksum; comes next */
    RECORD_SEAL,    /* the source is held, and has no more */
    RECORD_COUNT,
};

/* The letters are pgoutput's. */
enum cell_kind { CELL_NULL = 'n', CELL_UNCHANGED = 'u', CELL_TEXT = 't' };

struct cell {
    enum cell_kind kind;
    struct slice text; /* in a chunk, a NUL follows it */
};

static inline void cell_put(struct buf *out, struct cell cell)
{
    wire_put_number(out, cell.kind);
    if (cell.kind == CELL_TEXT) {
        wire_put_bytes(out, cell.text);
        buf_add_byte(out, 0);
    }
}

static inline struct cell cell_take(struct wire *in)
{
    struct cell cell = {.kind = wire_number(in, CELL_UNCHANGED)};
    if (cell.kind == CELL_TEXT) {
        cell.text = wire_bytes(in, SIZE_MAX);
        wire_number(in, 0);
    } else if (cell.kind != CELL_NULL && cell.kind != CELL_UNCHANGED) {
        wire_fail(in);
    }
    return cell;
}

/* The signature, flags and extension length that begin a binary COPY, and the word that ends it. */
#define COPY_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define COPY_HEADER_BYTES 19
#define COPY_TRAILER "\377\377"
