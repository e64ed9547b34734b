/* Other ways to find a key's server in process. None of them opens a connection. */
#pragma once

#include "tests/bench/harness/race.h"

#define HASHER_SERVERS 64
#define HASHER_PARTITIONS 1024

struct hashers *hashers_new(void);
void hashers_free(struct hashers *hashers);

/* For a struct hashers. */
race_pass pass_ketama, pass_slot_rule, pass_murmur2;
/* The floor: XXH3 inlined for one key length, and one array read. */
race_pass pass_bare_hash;
