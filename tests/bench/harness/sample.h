/* The keys that every contender gets, their values, and the partitions that they are pinned to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SAMPLE_KEY_LEN 16
#define SAMPLE_VALUE_LEN 100
#define SAMPLE_PARTITIONS 64

struct sample_key {
    char text[SAMPLE_KEY_LEN + 1];
};

/* A customer id such as "cus_9fKq2LxT0bZe", with 70 random-looking bits. No two numbers give the same key. */
struct sample_key sample_key(uint64_t number);
uint32_t sample_partition(uint64_t number);
/* Random-looking text, so that compression flatters nobody. The caller frees it. */
char *sample_value(uint64_t number, size_t len);

/* A permutation of the 64-bit numbers that looks random. */
uint64_t scramble(uint64_t number);
