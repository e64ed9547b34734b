/* One version of a table, and the rule that turns a key into its partition. */
#pragma once

#include "router/map/agent.h"
#include "router/map/partition.h"
#include "router/map/pins.h"
#include "router/map/spans.h"

#define SETTINGS_MAX_LEN (16 * 1024)
#define PARTITIONS_MAX 1000000
#define PARTITION_ID_MAX (100 * PARTITIONS_MAX)

enum scheme { SCHEME_HASH, SCHEME_MODULO, SCHEME_RANGE, SCHEME_LIST, SCHEME_DIRECTORY, SCHEME_COUNT };
extern const char *const scheme_names[SCHEME_COUNT];

enum assign { ASSIGN_LEAST_LOADED, ASSIGN_ROUND_ROBIN, ASSIGN_RANDOM, ASSIGN_COUNT };
extern const char *const assign_names[ASSIGN_COUNT];

struct redundancy {
    uint8_t replicas;
    uint8_t min_in_sync;
    uint8_t min_wanted; /* takes its place once every partition has that many copies in sync */
};

struct policy {
    const char *labels;   /* that its agents must have; or NULL */
    uint64_t split_bytes; /* 0 for the default */
    bool manual;          /* it is balanced only on request */
    const char *settings; /* the store's own, as JSON text; or NULL */
};

/* Only the redundancy and the policy change after a table is created. */
struct definition {
    enum scheme scheme;
    enum hash_kind hash;
    enum key_type key_type;
    enum assign assign;
    enum store store;
    struct redundancy copies;
    struct policy policy;
    uint64_t digest; /* of the whole request, splits and lists too, to know it when it comes again */
    char name[NAME_MAX_LEN + 1];
};

struct table {
    struct shared shared;
    struct spans *spans; /* a list table's default partition is one span; a directory table has none */
    struct paged *partitions;
    struct pins pins;
    struct transfers *transfers; /* may be NULL */
    struct definition def;
    uint32_t id; /* never used again, so a handle cannot outlive a drop */
    uint32_t partition_count;
    uint32_t next_partition;
    uint32_t assign_cursor;
    uint32_t next_transfer;
    uint64_t term;     /* no partition has a later one */
    struct pins marks; /* see marks.h */
};

struct placement {
    /* Bit fields, so that the compiler builds it in a register rather than through memory. */
    uint32_t partition;  /* or PARTDIR_NO_PARTITION */
    uint32_t status : 8; /* PARTDIR_OK, PARTDIR_UNMAPPED or PARTDIR_BAD_KEY */
    uint32_t pinned : 8;
    uint32_t stamp : 16;
};

static inline const struct partition *table_partition(const struct table *table, uint32_t id)
{
    return paged_get(table->partitions, id);
}

/* Whether every key has a position, rather than only the pinned ones a partition. */
static inline bool scheme_has_positions(enum scheme scheme)
{
    return scheme <= SCHEME_RANGE;
}

/* Where a stored key stands among the bounds. Borrows from stored or room. */
struct slice table_position(const struct table *table, struct slice stored, uint8_t room[static 8]);

/* The partition that a stored key has when it has no pin; or PARTDIR_NO_PARTITION. */
uint32_t table_scheme_partition(const struct table *table, struct slice stored);

/* Tables of the default kind need no call to place a key. */
static inline bool table_is_plain_hash(const struct table *table)
{
    return table->def.scheme == SCHEME_HASH && table->def.hash == HASH_XXH3 &&
           table->def.key_type == KEY_STRING;
}

static inline uint32_t table_plain_partition(const struct table *table, struct slice key)
{
    return spans_hash_partition(table->spans, XXH3_64bits(key.data, key.len));
}

static inline struct pin_probe table_probe(const struct table *table, struct slice stored)
{
    return table->pins.count ? pins_probe(&table->pins, pins_hash(&table->pins, stored))
                             : (struct pin_probe){0};
}

/* `bucket` is where the key's pin would be. */
static inline struct placement table_place_in(const struct table *table, struct slice stored,
                                              struct slice bucket)
{
    struct pin pin;
    if (pins_search(bucket, stored, &pin))
        return (struct placement){pin.partition, PARTDIR_OK, true, pin.stamp};
    uint32_t partition = table_scheme_partition(table, stored);
    return (struct placement){partition, partition == PARTDIR_NO_PARTITION ? PARTDIR_UNMAPPED : PARTDIR_OK};
}

static inline struct placement table_place_stored(const struct table *table, struct slice stored)
{
    struct pin_probe probe = table_probe(table, stored);
    pins_prefetch_guess(&table->pins, probe, stored.len);
    return table_place_in(table, stored, pins_bucket(probe));
}

#define PLACEMENT_BAD_KEY ((struct placement){PARTDIR_NO_PARTITION, PARTDIR_BAD_KEY})

static inline struct placement table_place(const struct table *table, struct slice text)
{
    struct key_room room;
    struct slice stored;
    return key_parse(table->def.key_type, text, &room, &stored) ? table_place_stored(table, stored)
                                                                : PLACEMENT_BAD_KEY;
}

#define PLACE_BATCH 32
/* Places up to PLACE_BATCH keys. */
void table_place_batch(const struct table *table, const struct partdir_key *keys, size_t count,
                       struct placement *out);
