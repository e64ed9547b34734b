/* The cache file: one snapshot, replaced atomically, and perhaps the changes that followed it. */
#pragma once

#include "router/codec/frame.h"

struct map *cache_load(const char *path, struct roster *roster, struct error *error);

/* Several processes may share a file; while one writes, the others fail with ERR_CONFLICT. */
bool cache_save(const char *path, const struct map *map, struct error *error);

/* For a file that must never be behind the map in use, and is not shared. Starts as {0}. */
struct journal {
    int file;      /* plus one */
    uint64_t room; /* bytes that may yet be appended before a new snapshot is cheaper to load */
    int64_t retry_ms;
};

/* Records `map` before it is used: by appending `frame` if that is the change that made it, or else afresh.
 * A failure leaves an older map in the file. */
void journal_record(struct journal *journal, const char *path, const struct map *map,
                    const struct frame *frame);
void journal_close(struct journal *journal);
