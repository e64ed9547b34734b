/* A file or pipe of any length, seen through a window that slides along it. */
#pragma once

#include <glib.h>

#include "router/base/error.h"

/* More than any reader looks at for one record: a row of 1 MiB, and a line as long that overfills it. */
enum { INFLOW_AHEAD = 2 * 1024 * 1024 + 64 };

typedef struct inflow {
    const char *name;
    int file;
    int failure; /* errno */
    bool ended;
    uint64_t taken; /* bytes so far */
    uint64_t size;  /* 0 for a pipe */
    uint8_t window[4 * INFLOW_AHEAD];
} Inflow;

/* "-" is standard input. Borrows the path. */
struct inflow *inflow_open(const char *path, struct error *error);
void inflow_close(struct inflow *inflow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflow, inflow_close)

/* Gives `unread`, the end of the last window, with what follows it. Earlier slices are no longer valid. */
struct slice inflow_slide(struct inflow *inflow, struct slice unread);

/* To a reader a failed read is the end of the file, so ask afterwards. */
bool inflow_check(const struct inflow *inflow, struct error *error);
