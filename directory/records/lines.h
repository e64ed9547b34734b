/* A user's file as numbered lines of UTF-8, whatever ends them. */
#pragma once

#include "directory/records/inflow.h"

enum { LINES_MAX_BYTES = 1024 * 1024 };

/* A position in a borrowed file. Copy it to come back to it, until the next lines_refill(). */
struct lines {
    struct slice rest;
    size_t number;         /* of the line last read, from 1 */
    struct inflow *inflow; /* NULL if `rest` runs to the end of the file */
};

/* Call it between records. False at the end of the file. */
static inline bool lines_refill(struct lines *lines)
{
    if (lines->inflow && lines->rest.len < INFLOW_AHEAD && !lines->inflow->ended)
        lines->rest = inflow_slide(lines->inflow, lines->rest);
    return lines->rest.len;
}

/* Fails on a workbook, an archive or UTF-16, saying what to send instead. */
bool lines_open(struct lines *lines, struct slice file, struct error *error);

/* Call it before each record, since concatenated files have one byte order mark each. */
void lines_skip_bom(struct lines *lines);

/* Reads a line with its LF, CRLF or CR; `rest` must not be empty. Fails if it is too long or not UTF-8. */
bool lines_next(struct lines *lines, struct slice *line, struct error *error);

/* Passes over bytes, unchecked, and counts the lines that end in them. */
void lines_pass(struct lines *lines, size_t len);

/* The text without the ASCII white space around it. */
struct slice lines_trim(struct slice text);
