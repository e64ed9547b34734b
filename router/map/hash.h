/* The partitioning hashes. Their results are promises: stored maps and other systems rely on them. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "router/base/buf.h"

enum hash_kind { HASH_XXH3, HASH_MD5, HASH_FNV1A, HASH_IDENTITY, HASH_KAFKA, HASH_REDIS, HASH_KIND_COUNT };
extern const char *const hash_names[HASH_KIND_COUNT];

/* The first three fill 64 bits; the others only make sense modulo a count. */
static inline bool hash_is_wide(enum hash_kind kind)
{
    return kind <= HASH_FNV1A;
}

/* Not for HASH_IDENTITY, which takes the number rather than its text. */
uint64_t hash_text(enum hash_kind kind, struct slice text);

/* A position in a `hash` table, whose spans are told apart by the high bits. */
uint64_t hash_position(enum hash_kind kind, struct slice text);
