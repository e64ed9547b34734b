/* The storage interface in memory. It keeps what was synced apart from what was not. */
#pragma once

#include <glib.h>

#include "agent/store/builtin/storage.h"

struct storage {
    GTree *records; /* GBytes to GBytes */
    GTree *synced;
    GByteArray *unsynced; /* the batches between the two */
};

struct storage *disk_new(void);
void disk_free(struct storage *disk);
/* Loses the writes since the last sync. */
void disk_crash(struct storage *disk);
