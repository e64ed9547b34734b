/* Keys that are marked read-only or offline. A table keeps them as a second set of pins, each with its mark
 * in place of a partition, so nothing that moves keys touches them. */
#pragma once

#include "router/map/table.h"

#define MARKS_MAX 10000

/* As in the API; NULL for none. */
static inline const char *key_mark_name(enum partdir_mark mark)
{
    return mark == PARTDIR_MARK_NONE ? NULL : mark == PARTDIR_MARK_READ_ONLY ? "read_only" : "offline";
}

enum partdir_mark key_mark_of_stored(const struct table *table, struct slice stored);
/* A bad key has none. */
enum partdir_mark key_mark_of(const struct table *table, struct slice text);

/* Fails if the key's mark forbids the request. */
bool key_mark_permits(const struct table *table, struct slice stored, bool writing, struct error *error);

/* Checks and applies pin entries. After a failure the table can only be released. */
bool key_marks_apply(struct table *table, struct slice entries, struct error *error);
