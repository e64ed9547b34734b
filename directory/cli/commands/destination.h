/* What the spellings of `partdir move` mean. */
#pragma once

#include "directory/cli/arguments.h"

enum destination_kind {
    DESTINATION_AGENT,
    DESTINATION_PARTITION,
    DESTINATION_NUMBER, /* a partition, unless an agent has that id too */
};

struct destination {
    const char *whole_partition; /* what moves, if it is not a key */
    enum destination_kind kind;
    const char *name;
};

/* Borrows from args. */
bool destination_read(const struct arguments *args, struct destination *out, struct error *error);
