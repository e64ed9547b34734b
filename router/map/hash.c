#include "router/map/hash.h"

#include <endian.h>
#include <md5.h>

#define REDIS_SLOTS 16384

const char *const hash_names[HASH_KIND_COUNT] = {"xxh3", "md5", "fnv1a", "identity", "kafka", "redis"};

static uint64_t md5_first_word(struct slice text)
{
    MD5_CTX md5;
    uint8_t digest[MD5_DIGEST_LENGTH];
    uint64_t word;
    MD5Init(&md5);
    MD5Update(&md5, text.data, text.len);
    MD5Final(digest, &md5);
    memcpy(&word, digest, sizeof word);
    return be64toh(word);
}

static uint64_t fnv1a(struct slice text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ text.data[i]) * 0x100000001b3;
    return hash;
}

/* MurmurHash2 with Kafka's seed, and the sign bit masked off as its partitioner does. */
static uint32_t kafka(struct slice text)
{
    const uint32_t multiplier = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ (uint32_t)text.len, word;
    size_t at = 0;
    for (; at + 4 <= text.len; at += 4) {
        memcpy(&word, text.data + at, 4);
        word = le32toh(word) * multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    if (at < text.len) {
        for (unsigned shift = 0; at < text.len; shift += 8)
            hash ^= (uint32_t)text.data[at++] << shift;
        hash *= multiplier;
    }
    hash = (hash ^ hash >> 13) * multiplier;
    return (hash ^ hash >> 15) & INT32_MAX;
}

/* CRC-16/XMODEM of the {tag}, or of the whole key if it has none or an empty one. */
static uint32_t redis_slot(struct slice text)
{
    const uint8_t *open = memchr(text.data, '{', text.len);
    const uint8_t *close = open ? memchr(open, '}', text.len - (size_t)(open - text.data)) : NULL;
    if (close && close > open + 1)
        text = slice_of(open + 1, (size_t)(close - open - 1));
    uint16_t crc = 0;
    for (size_t i = 0; i < text.len; i++) {
        /* The polynomial x^16 + x^12 + x^5 + 1, a byte at a time. */
        unsigned top = (crc >> 8) ^ text.data[i];
        top ^= top >> 4;
        crc = (uint16_t)(crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc % REDIS_SLOTS;
}

uint64_t hash_text(enum hash_kind kind, struct slice text)
{
    switch (kind) {
    case HASH_MD5:
        return md5_first_word(text);
    case HASH_FNV1A:
        return fnv1a(text);
    case HASH_KAFKA:
        return kafka(text);
    case HASH_REDIS:
        return redis_slot(text);
    default:
        return XXH3_64bits(text.data, text.len);
    }
}

uint64_t hash_position(enum hash_kind kind, struct slice text)
{
    uint64_t hash = hash_text(kind, text);
    /* FNV-1a's last byte never reaches its high bits, so "user1" to "user9" would share a span.
     * Multiplying by 2^64 over the golden ratio carries every bit upwards. */
    return kind == HASH_FNV1A ? hash * 0x9e3779b97f4a7c15 : hash;
}
