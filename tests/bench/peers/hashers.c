#include "tests/bench/peers/hashers.h"

#include <libmemcached/memcached.h>
#include <librdkafka/rdkafka.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tests/bench/harness/sample.h"

#define SLOTS 16384
#define CRC16_POLYNOMIAL 0x1021

struct hashers {
    memcached_st *ketama;
    uint16_t crc_table[256];
    uint16_t slot_servers[SLOTS];
    uint16_t partition_servers[HASHER_PARTITIONS];
};

/* The rule of Redis Cluster: the CRC16 of the key, or of its first {tag} unless that is empty. */
static unsigned slot_of(const struct hashers *hashers, const uint8_t *key, size_t len)
{
    const uint8_t *end = key + len;
    const uint8_t *open = memchr(key, '{', len);
    const uint8_t *close = open ? memchr(open, '}', end - open) : NULL;
    if (close && close > open + 1) {
        key = open + 1;
        end = close;
    }
    uint16_t crc = 0;
    for (; key < end; key++)
        crc = crc << 8 ^ hashers->crc_table[crc >> 8 ^ *key];
    return crc % SLOTS;
}

struct hashers *hashers_new(void)
{
    struct hashers *hashers = g_new(struct hashers, 1);
    memcached_st *ketama = hashers->ketama = memcached_create(NULL);
    REQUIRE(memcached_success(
        memcached_behavior_set_distribution(ketama, MEMCACHED_DISTRIBUTION_CONSISTENT_KETAMA)));
    REQUIRE(memcached_success(memcached_behavior_set_key_hash(ketama, MEMCACHED_HASH_FNV1A_32)));
    for (unsigned i = 0; i < HASHER_SERVERS; i++)
        REQUIRE(memcached_success(memcached_server_add(ketama, "127.0.0.1", MEMCACHED_DEFAULT_PORT + i)));

    for (unsigned byte = 0; byte < G_N_ELEMENTS(hashers->crc_table); byte++) {
        uint16_t crc = byte << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0);
        hashers->crc_table[byte] = crc;
    }
    for (unsigned i = 0; i < SLOTS; i++)
        hashers->slot_servers[i] = i * HASHER_SERVERS / SLOTS;
    for (unsigned i = 0; i < HASHER_PARTITIONS; i++)
        hashers->partition_servers[i] = i % HASHER_SERVERS;

    /* The check value of CRC-16/XMODEM. */
    static const uint8_t tagged[] = "a{123456789}b";
    REQUIRE(slot_of(hashers, tagged, sizeof tagged - 1) == 0x31C3);
    return hashers;
}

void hashers_free(struct hashers *hashers)
{
    memcached_free(hashers->ketama);
    g_free(hashers);
}

uint64_t pass_ketama(const void *subject, const struct partdir_key *keys, size_t count)
{
    const struct hashers *hashers = subject;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += memcached_generate_hash(hashers->ketama, keys[i].data, keys[i].len);
    return sum;
}

uint64_t pass_slot_rule(const void *subject, const struct partdir_key *keys, size_t count)
{
    const struct hashers *hashers = subject;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hashers->slot_servers[slot_of(hashers, keys[i].data, keys[i].len)];
    return sum;
}

uint64_t pass_murmur2(const void *subject G_GNUC_UNUSED, const struct partdir_key *keys, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum +=
            rd_kafka_msg_partitioner_murmur2(NULL, keys[i].data, keys[i].len, HASHER_PARTITIONS, NULL, NULL);
    return sum;
}

uint64_t pass_bare_hash(const void *subject, const struct partdir_key *keys, size_t count)
{
    const struct hashers *hashers = subject;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hashers->partition_servers[XXH3_64bits(keys[i].data, SAMPLE_KEY_LEN) % HASHER_PARTITIONS];
    return sum;
}
