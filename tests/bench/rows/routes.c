/* Row 1: routing a key in process by its table's scheme. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/bench/harness/site.h"
#include "tests/bench/peers/hashers.h"
#include "tests/bench/rows/rows.h"

/* Too many for a branch predictor to learn, and few enough to stay in the processor's cache. */
#define KEYS 10000
/* A core's speed drifts, so many short turns compare better than a few long ones. */
#define TURNS_PER_REPEAT 4
#define TURN_SHARE 0.025

enum { HASH, THREADS, BATCH, MODULO, RANGE, INT, UUID, KETAMA, SLOT_RULE, MURMUR2, BARE, RACERS };

static const char *string_key(uint64_t number)
{
    return g_intern_string(sample_key(number).text);
}

static const char *int_key(uint64_t number)
{
    return textf("%" PRIu64, scramble(number) % 10000000000);
}

static const char *uuid_key(uint64_t number)
{
    const char *hex = textf("%016" PRIx64 "%016" PRIx64, scramble(number), scramble(~number));
    return textf("%.8s-%.4s-4%.3s-a%.3s-%s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
}

static struct partdir_key *keys_new(const char *(*make)(uint64_t), GStringChunk *texts)
{
    struct partdir_key *keys = g_new(struct partdir_key, KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        const char *text = g_string_chunk_insert(texts, make(i));
        keys[i] = (struct partdir_key){text, strlen(text)};
    }
    return keys;
}

static int text_compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *range_definition(void)
{
    struct sample_key splits[HASHER_PARTITIONS - 1];
    for (size_t i = 0; i < G_N_ELEMENTS(splits); i++)
        splits[i] = sample_key(KEYS + i);
    qsort(splits, G_N_ELEMENTS(splits), sizeof *splits, text_compare);
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(splits); i++)
        g_string_append_printf(list, "%s'%s'", i ? "," : "", splits[i].text);
    return textf("'scheme':'range','splits':[%s]", list->str);
}

/* Checks the router's answers against the directory's, and gives the sum of the partitions. */
static uint64_t routes_verify(struct rest *api, const char *name, const struct partdir_table *table,
                              const struct partdir_key *keys)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < KEYS; i++)
        g_string_append_printf(list, "%s'%s'", i ? "," : "", (const char *)keys[i].data);
    json_t *reply = rest_ok(api, "POST /v1/tables/%s/lookup {'keys':[%s]}", name, list->str);

    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    uint64_t sum = 0;
    for (size_t i = 0; i < KEYS; i++) {
        struct partdir_route route;
        REQUIRE(partdir_route(table, keys[i].data, keys[i].len, &route) == PARTDIR_OK);
        REQUIRE(route.partition == int_at(reply, textf("partitions.%zu", i)));
        REQUIRE(g_str_equal(route.owner->id, text_at(reply, textf("routes.%u.owner.id", route.partition))));
        g_hash_table_add(owners, (void *)route.owner);
        sum += route.partition;
    }
    REQUIRE(g_hash_table_size(owners) == HASHER_SERVERS);
    return sum;
}

static void routes_report(const struct racer *racers)
{
    report_ours(1, UNIT_NANOSECONDS, &racers[HASH].series);
    report_against(&racers[KETAMA].series, 10);
    report_against(&racers[SLOT_RULE].series, 4);
    report_against(&racers[MURMUR2].series, NO_TARGET);
    report_against(&racers[BARE].series, NO_TARGET);

    struct series one_thread = racers[HASH].series;
    one_thread.name = "one thread";
    report_ours(1, UNIT_NANOSECONDS, &racers[THREADS].series);
    report_against(&one_thread, 1.8);
    for (size_t i = BATCH; i <= UUID; i++)
        report_ours(1, UNIT_NANOSECONDS, &racers[i].series);
}

void measure_routes(const struct scale *scale)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 20);
    g_autofree struct partdir_key *strings = keys_new(string_key, texts);
    g_autofree struct partdir_key *ints = keys_new(int_key, texts);
    g_autofree struct partdir_key *uuids = keys_new(uuid_key, texts);
    struct hashers *hashers = hashers_new();
    struct racer racers[RACERS] = {
        [HASH] = {{"Route a key, hash table"}, pass_partdir, NULL, strings, KEYS},
        [THREADS] = {{"... on two threads"}, pass_partdir, NULL, strings, KEYS, .two_threads = true},
        [BATCH] = {{"... in batches"}, pass_partdir_batch, NULL, strings, KEYS},
        [MODULO] = {{"... modulo table"}, pass_partdir, NULL, strings, KEYS},
        [RANGE] = {{"... range table"}, pass_partdir, NULL, strings, KEYS},
        [INT] = {{"... int keys"}, pass_partdir, NULL, ints, KEYS},
        [UUID] = {{"... uuid keys"}, pass_partdir, NULL, uuids, KEYS},
        [KETAMA] = {{"libmemcached ketama"}, pass_ketama, hashers, strings, KEYS},
        [SLOT_RULE] = {{"Redis slot rule"}, pass_slot_rule, hashers, strings, KEYS},
        [MURMUR2] = {{"librdkafka murmur2"}, pass_murmur2, hashers, strings, KEYS},
        [BARE] = {{"floor: hash and index"}, pass_bare_hash, hashers, strings, KEYS},
    };
    const char *hash = textf("'scheme':'hash','partitions':%d", HASHER_PARTITIONS);
    const char *definitions[] = {
        [HASH] = hash,
        [THREADS] = hash,
        [BATCH] = hash,
        [MODULO] = textf("'scheme':'modulo','partitions':%d", HASHER_PARTITIONS),
        [RANGE] = range_definition(),
        [INT] = textf("%s,'key_type':'int'", hash),
        [UUID] = textf("%s,'key_type':'uuid'", hash),
    };

    struct site site = site_start(HASHER_SERVERS, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++)
        rest_ok(site.directory->api, "PUT /v1/tables/t%zu {%s}", i, definitions[i]);
    struct partdir_router *router = site_router(&site);
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++) {
        const char *name = textf("t%zu", i);
        racers[i].subject = router_table(router, name);
        racers[i].sum = routes_verify(site.directory->api, name, racers[i].subject, racers[i].keys);
    }
    site_settle(&site);
    race_run(racers, RACERS, scale->repeats * TURNS_PER_REPEAT, scale->seconds * TURN_SHARE);
    routes_report(racers);

    partdir_close(router);
    site_stop(&site);
    hashers_free(hashers);
}
