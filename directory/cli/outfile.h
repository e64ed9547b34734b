/* An output file that appears whole or not at all. One may be open at a time. */
#pragma once

#include <stdio.h>

#include "router/base/error.h"

struct outfile {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for a device or pipe, which is written in place */
};

bool outfile_open(struct outfile *file, const char *path, struct error *error);

/* Puts the file in place if `keep` is true, and otherwise discards it. True if it was kept. */
bool outfile_close(struct outfile *file, bool keep, struct error *error);
