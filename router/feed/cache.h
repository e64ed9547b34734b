/* The cache file: one snapshot, replaced atomically. */
#pragma once

#include "router/map/map.h"

struct map *cache_load(const char *path, struct roster *roster, struct error *error);

/* Several processes may share a file; while one writes, the others fail with ERR_CONFLICT. */
bool cache_save(const char *path, const struct map *map, struct error *error);
