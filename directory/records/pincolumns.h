/* Which of a CSV header's columns, or a JSON object's fields, hold the key and the target. */
#pragma once

#include "directory/records/names.h"
#include "directory/records/pinfile.h"

/* Starts as {.options = ...}; then add each name in order. */
struct pincolumns {
    const struct pinfile_options *options;
    size_t count;
    size_t keys, targets; /* how many names matched */
    size_t key, target;   /* the last that did */
    enum pinfile_target kind;
    bool both_kinds;
};

enum pincolumns_role { PINCOLUMNS_EXTRA, PINCOLUMNS_KEY, PINCOLUMNS_TARGET };

enum pincolumns_role pincolumns_add(struct pincolumns *columns, struct slice name);

/* Whether a name matched for both, even if more than one did. */
static inline bool pincolumns_found(const struct pincolumns *columns)
{
    return columns->keys && columns->targets;
}

/* Fails if more than one name matched for either. `noun` is "column" or "field". */
bool pincolumns_check_unique(const struct pincolumns *columns, const char *noun, struct error *error);

/* Says what is missing, what was found and which options choose other names. Always false. */
bool pincolumns_missing(const struct pincolumns *columns, const char *noun, struct buf *list,
                        struct error *error);

const char *pincolumns_key_name(const struct pinfile_options *options);
const char *pincolumns_target_name(const struct pinfile_options *options, enum pinfile_target kind);
