#include "tests/bench/harness/sample.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

uint64_t scramble(uint64_t number)
{
    /* Every step that XXH64 takes on eight bytes can be undone, so it has no collisions. */
    return XXH64(&number, sizeof number, 0);
}

struct sample_key sample_key(uint64_t number)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    const unsigned base = sizeof digits - 1;
    struct sample_key key = {"cus_"};
    char *next = key.text + strlen(key.text);
    uint64_t bits = scramble(number);
    *next++ = digits[scramble(~bits) % base];
    /* Eleven digits hold all 64 bits. */
    for (; next < key.text + SAMPLE_KEY_LEN; bits /= base)
        *next++ = digits[bits % base];
    return key;
}

uint32_t sample_partition(uint64_t number)
{
    return scramble(scramble(number)) % SAMPLE_PARTITIONS;
}

char *sample_value(uint64_t number, size_t len)
{
    size_t count = len / sizeof(uint64_t) + 1;
    uint64_t *words = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        words[i] = scramble(scramble(number) + i);
    char *text = g_base64_encode((const guchar *)words, count * sizeof *words);
    g_free(words);
    text[len] = '\0';
    return text;
}
