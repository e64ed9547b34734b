/* Reading the user's files and standard input. */
#pragma once

#include "router/base/error.h"

/* Appends a whole file, or standard input for "-". It is held in memory because a pipe cannot be read
 * again for the next directory. */
bool input_read(const char *path, struct buf *out, struct error *error);

/* A line without its LF or CRLF. */
struct slice input_line_trim(struct slice line);
