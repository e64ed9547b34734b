/* Files of pins: reading them as people save them, and writing them so that they read back exactly. */
#pragma once

#include "router/map/key.h"

enum pinfile_format { PINFILE_DETECT, PINFILE_CSV, PINFILE_JSONL };

struct pinfile_options {
    enum pinfile_format format;
    const char *key_column;    /* NULL: "key" */
    const char *target_column; /* NULL: "partition" or "agent" */
};

/* What the target column is known to hold. Under another header the caller decides by its values. */
enum pinfile_target { PINFILE_PARTITION, PINFILE_AGENT, PINFILE_EITHER };

/* The slices last only as long as the callback. Neither is empty. */
struct pinfile_row {
    size_t line; /* where the row starts, from 1 */
    struct slice key;
    struct slice target;
    enum pinfile_target kind;
};

typedef bool pinfile_visit(const struct pinfile_row *row, void *context, struct error *error);

/* Visits every row. Fails at the first bad one, or if there is none. The reader puts "line N: " before
 * the message of a failed visit. */
bool pinfile_read(struct slice file, const struct pinfile_options *options, pinfile_visit *visit,
                  void *context, struct error *error);

void pinfile_write_header(struct buf *out, enum pinfile_format format, enum pinfile_target kind);
/* key is the key's text; target is a partition id in decimal or an agent id. */
void pinfile_write_row(struct buf *out, enum pinfile_format format, enum key_type type, struct slice key,
                       enum pinfile_target kind, struct slice target);
