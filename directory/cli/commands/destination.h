/* What the spellings of `partdir move` mean. */
#pragma once

#include "directory/cli/arguments.h"

enum destination_kind {
    DESTINATION_AGENT,
    DESTINATION_PARTITION,
    DESTINATION_NUMBER, /* a partition, unless an agent has that id too */
};

enum subject { SUBJECT_KEY, SUBJECT_KEYS, SUBJECT_INPUT, SUBJECT_RANGE, SUBJECT_PARTITION };

struct destination {
    enum subject subject; /* what moves */
    size_t key_count;     /* among the words, after the table */
    enum destination_kind kind;
    const char *name;
};

/* Borrows from args. */
bool destination_parse(const struct arguments *args, struct destination *out, struct error *error);
