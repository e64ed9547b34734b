#include "tests/chaos/audit.h"

#include <inttypes.h>

#include "tests/support/stock.h"

/* The agent's own copy of all the key's rows, with their versions; NULL if it does not show one. */
static json_t *copy_read(const struct arena *arena, const char *agent, struct place place, bool follower)
{
    struct rest *api = NULL;
    for (int i = 0; i < AGENTS; i++)
        if (g_str_equal(arena->daemons[i]->id, agent))
            api = arena->daemons[i]->api;
    REQUIRE(api);
    api->header = "Partdir-Forward: no";
    long status = rest_try(api, "GET /v1/tables/%s/rows?key=%s%s", arena_tables[place.table].name,
                           arena_key(place.key), follower ? "&stale=true" : "");
    return status == 200 ? json_incref(value_at(api->json, "rows")) : NULL;
}

/* NULL if there is none. */
static const char *disagreement(const struct arena *arena, struct place place)
{
    const char *table = arena_tables[place.table].name;
    struct rest *api = arena->daemons[AGENTS]->api;
    int64_t id = partition_of(api, table, arena_key(place.key));
    json_t *partition = shape_find(partitions_of(api, table), "{'id':%" PRId64 ",'state':'healthy'}", id);
    if (!partition)
        return "its partition is not healthy";
    const char *leader = text_at(partition, "leader");
    g_autoptr(json_t) rows = copy_read(arena, leader, place, false);
    if (!rows)
        return textf("its leader %s does not serve it", leader);
    for (size_t i = 0; i < length_at(partition, "followers"); i++) {
        const char *follower = text_at(partition, textf("followers.%zu", i));
        g_autoptr(json_t) copy = copy_read(arena, follower, place, true);
        if (!copy)
            return textf("its follower %s does not serve it", follower);
        if (!json_equal(rows, copy)) {
            g_autofree char *led = json_dumps(rows, JSON_COMPACT), *followed = json_dumps(copy, JSON_COMPACT);
            return textf("leader %s has %zu rows, %.250s\nfollower %s has %zu rows, %.250s", leader,
                         json_array_size(rows), led, follower, json_array_size(copy), followed);
        }
    }
    return NULL;
}

void audit_run(struct record *record)
{
    const struct arena *arena = record->arena;
    const struct instance *directory = arena->daemons[AGENTS];
    for (int i = 0; i < TABLES * KEYS; i++) {
        struct place place = {i / KEYS, i % KEYS};
        g_autoptr(Way) way = way_through(directory, arena_tables[place.table].name);
        WAIT_UNTIL(record_read(record, way, place, false).outcome == HISTORY_DONE);
        /* A follower may show the last write a moment after the leader. */
        int64_t deadline_ms = clock_ms() + PATIENCE_MS;
        for (const char *problem; (problem = disagreement(arena, place));)
            check_pause(deadline_ms, textf("the copies of %s to agree: %s", place_name(place), problem));
        if (place.key < HOT_KEYS)
            stock_verify(directory->api, way->table, arena_key(place.key), STOCK_ROWS);
    }
}
