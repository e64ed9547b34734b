/* The keys that a command is given, and what its table says of them. */
#pragma once

#include "directory/cli/cli.h"

struct table_facts {
    enum key_type key_type;
    bool stores_rows;
    json_int_t pins;
};

/* Of the table in the first word. */
bool table_facts_fetch(struct cli *cli, struct table_facts *out, struct error *error);

/* Takes a JSON array of keys. */
typedef bool keys_handler(json_t *keys, void *context, struct error *error);

/* Reads a key from each line of standard input, and hands them on up to `batch` at a time. */
bool keys_read(struct cli *cli, size_t batch, keys_handler *handle, void *context, struct error *error);
