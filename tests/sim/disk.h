/* The storage interface in memory. It keeps what was synced apart from what was not. */
#pragma once

#include <glib.h>

#include "agent/store/builtin/storage.h"

/* Sorted records, shared until one holder changes them. */
struct shelf;

struct storage {
    GStringChunk *bytes; /* borrowed */
    struct shelf *records;
    struct shelf *synced;
    /* If set, it is called in place of the next sync, with the batch applied, and that write fails. */
    void (*mishap)(struct storage *disk);
    void *owner;
    bool kept; /* whether the write that failed then is on disk all the same */
};

struct storage *disk_new(GStringChunk *bytes);
/* What a loss of power would leave. */
struct storage *disk_survivor(const struct storage *disk);
bool disk_synced_get(const struct storage *disk, struct slice key, struct slice *value);
