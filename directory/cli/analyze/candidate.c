#include "directory/cli/analyze/candidate.h"

#include <math.h>

void fixtures_init(struct fixtures *fixtures, uint32_t agents, uint32_t partitions)
{
    *fixtures = (struct fixtures){agents, partitions};
    fixtures->tables[FIXTURE_HASH] = mockup_hashed(SCHEME_HASH, KEY_STRING, partitions);
    fixtures->tables[FIXTURE_MODULO] = mockup_hashed(SCHEME_MODULO, KEY_STRING, partitions);
    fixtures->tables[FIXTURE_IDENTITY] = mockup_hashed(SCHEME_MODULO, KEY_INT, partitions);
}

void fixtures_clear(struct fixtures *fixtures)
{
    for (enum fixture i = 0; i < FIXTURE_COUNT; i++)
        mockup_free(fixtures->tables[i]);
}

struct candidate *candidate_new(const struct fixtures *fixtures)
{
    struct candidate *candidate = g_new0(struct candidate, 1);
    candidate->fixtures = fixtures;
    candidate->counts = counts_new();
    for (enum fixture i = 0; i < FIXTURE_COUNT; i++)
        candidate->routed[i] = g_new0(struct amount, fixtures->partitions);
    return candidate;
}

void candidate_free(struct candidate *candidate)
{
    for (enum fixture i = 0; i < FIXTURE_COUNT; i++)
        g_free(candidate->routed[i]);
    trend_clear(&candidate->trend);
    g_free(candidate->counts);
    g_strfreev(candidate->fields);
    g_free(candidate->name);
    g_free(candidate);
}

/* 007, +7 and a uuid in capitals would come back from the table spelled otherwise. */
static bool survives(enum key_type type, struct slice key, struct key_room *room, struct slice *stored)
{
    struct key_room text_room;
    return key_parse(type, key, room, stored) && slice_equal(key_text(type, *stored, &text_room), key);
}

void candidate_add(struct candidate *candidate, struct slice key, size_t bytes)
{
    const struct fixtures *fixtures = candidate->fixtures;
    struct key_room room;
    struct slice stored = key;
    if (!candidate->total.rows)
        candidate->type = survives(KEY_INT, key, &room, &stored) ? KEY_INT : KEY_UUID;
    if (candidate->type != KEY_STRING && !survives(candidate->type, key, &room, &stored))
        candidate->type = KEY_STRING;

    struct amount row = {1, (double)bytes};
    amount_add(&candidate->total, row);
    for (enum fixture i = 0; i < (candidate->type == KEY_INT ? FIXTURE_COUNT : FIXTURE_IDENTITY); i++) {
        uint32_t partition =
            table_scheme_partition(fixtures->tables[i], i == FIXTURE_IDENTITY ? stored : key);
        amount_add(&candidate->routed[i][partition], row);
    }
    uint64_t hash = XXH3_64bits(key.data, key.len);
    candidate->rehashed_bytes += row.bytes * (hash % fixtures->agents != hash % (fixtures->agents + 1));

    /* Seeded by the row's number, so that a file always gives the same answer. */
    uint64_t luck = XXH3_64bits(&candidate->trend.rows, sizeof candidate->trend.rows);
    distinct_add(&candidate->distinct, hash);
    counts_add(candidate->counts, (struct sighting){key, hash, luck, bytes});
    trend_add(&candidate->trend, key, luck);
}

uint64_t candidate_distinct(const struct candidate *candidate)
{
    if (candidate_is_exact(candidate))
        return candidate->counts->count;
    return (uint64_t)fmin(round(distinct_estimate(&candidate->distinct)), candidate->total.rows);
}

uint64_t candidate_keyless(const struct candidate *candidate)
{
    uint64_t rows = 0;
    for (enum lack lack = 0; lack < LACK_COUNT; lack++)
        rows += candidate->lacking[lack];
    return rows;
}

uint64_t candidate_heaviest(const struct candidate *candidate)
{
    const struct counted *value;
    return counts_heaviest(candidate->counts, &value, 1) ? value->seen : 0;
}
