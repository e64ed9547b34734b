#include "tests/chaos/arena.h"

#include <inttypes.h>

#include "common/telemetry/log.h"
#include "tests/chaos/power.h"
#include "tests/support/stock.h"

#define ZONES 3
#define ASK_MS 2000
/* Some faults outlast a session and some do not. */
#define SESSION "--session-timeout-ms 1500"

/* Never one copy, which a wiped disk would rightly lose. */
const struct arena_table arena_tables[TABLES] = {
    [TABLE_HASH] = {"hash", "'scheme':'hash','partitions':4,'replicas':3", 3, 5, 2},
    [TABLE_RANGE] = {"range", "'scheme':'range','splits':['k02','k20'],'replicas':3", 2, 4, 2},
    [TABLE_DIRECTORY] = {"directory", "'scheme':'directory','partitions':3,'replicas':3", 3, 4, 2},
    [TABLE_MODULO] = {"modulo", "'scheme':'modulo','partitions':3,'replicas':2", 2, 3, 1},
};

const char *arena_key(int index)
{
    return textf("k%02d", index);
}

const char *arena_name(const struct arena *arena, const struct instance *daemon)
{
    if (daemon == NETWORK_ZOOKEEPER)
        return "ZooKeeper";
    return daemon->id ? daemon->id : daemon == arena->daemons[AGENTS] ? "d1" : "d2";
}

int64_t arena_now(const struct arena *arena)
{
    return g_get_monotonic_time() - arena->start_us;
}

void arena_note(const struct arena *arena, const char *format, ...)
{
    FORMATTED(text, format);
    fprintf(arena->diary, "%s [%" PRId64 "] %s\n", timestamp_of(g_get_real_time() / 1000).text,
            arena_now(arena), text);
}

static void on_partition(const struct partdir_event *event, void *context)
{
    struct arena *arena = context;
    if (event->kind == PARTDIR_EVENT_LOST)
        g_atomic_int_inc(&arena->leader_changes);
    else
        arena_note(arena, "map %" PRIu64 ": %s leads %s/%u", event->version, event->owner->id, event->table,
                   event->partition);
}

static void daemons_start(struct arena *arena)
{
    for (int i = AGENTS; i < DAEMONS; i++)
        arena->daemons[i] =
            network_add(arena->network, NULL,
                        textf(SESSION " --replace-after-ms %d --balance-after-ms 500", REPLACE_AFTER_MS));
    for (int i = 0; i < AGENTS; i++)
        arena->daemons[i] = network_add(arena->network, textf("a%d", i + 1),
                                        textf(SESSION " " BUILTIN " --zone z%d", i % ZONES));
    for (int i = 0; i < DAEMONS; i++)
        arena_note(arena, "%s is %s, behind %s", arena_name(arena, arena->daemons[i]),
                   arena->daemons[i]->address, arena->daemons[i]->advertised);
    for (int i = 0; i < AGENTS; i++)
        instance_await_agent(arena->daemons[AGENTS], arena->daemons[i], true);
}

static void tables_create(struct rest *api)
{
    for (const struct arena_table *table = arena_tables; table < arena_tables + TABLES; table++)
        given_table(api, table->name, textf("{%s,'min_in_sync':%d}", table->definition, table->min_in_sync));
    for (int key = 0; key < KEYS; key++)
        rest_ok(api, "POST /v1/tables/%s/keys/%s", arena_tables[TABLE_DIRECTORY].name, arena_key(key));
    for (int i = 0; i < TABLES * HOT_KEYS; i++)
        stock_fill(api, arena_tables[i % TABLES].name, arena_key(i / TABLES), STOCK_ROWS);
}

struct arena *arena_start(uint32_t seed)
{
    /* ZooKeeper is restarted often, and its optimising compiler would take a core each time. */
    g_setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1", false);
    struct arena *arena = g_new0(struct arena, 1);
    arena->seed = seed;
    arena->start_us = g_get_monotonic_time();
    arena->cluster = cluster_new(ensemble_start(ENSEMBLE_MAX, ENSEMBLE_QUICK));
    power_prepare(textf("%s/syncs", arena->cluster->folder));
    arena->diary = fopen(textf("%s/diary", arena->cluster->folder), "we");
    REQUIRE(arena->diary);
    setlinebuf(arena->diary);
    arena->network = network_new(arena->cluster);
    daemons_start(arena);

    struct instance *const *directories = arena->daemons + AGENTS;
    tables_create(directories[0]->api);
    REQUIRE(partdir_open(textf("%s,%s", directories[0]->url, directories[1]->url), NULL, &arena->router) ==
            PARTDIR_OK);
    routing_await(arena->router, instance_version(directories[0]));
    REQUIRE(partdir_watch(arena->router, PARTDIR_EVENT_LOST | PARTDIR_EVENT_GAINED, NULL, on_partition,
                          arena) == PARTDIR_OK);
    return arena;
}

void arena_stop(struct arena *arena)
{
    partdir_close(arena->router);
    fclose(arena->diary);
    struct ensemble *ensemble = arena->cluster->ensemble;
    /* With every agent leaving, a handover would only wait in vain. */
    for (int i = 0; i < DAEMONS; i++)
        instance_kill(arena->daemons[i]);
    cluster_free(arena->cluster);
    network_free(arena->network);
    ensemble_free(ensemble);
    g_free(arena);
}

/* NULL unless it answers in time. */
static json_t *directory_ask(const struct instance *directory, const char *path)
{
    long usual_ms = directory->api->timeout_ms;
    directory->api->timeout_ms = ASK_MS;
    long status = rest_try(directory->api, "GET %s", path);
    directory->api->timeout_ms = usual_ms;
    return status == 200 ? directory->api->json : NULL;
}

static const char *partitions_path(int table)
{
    return textf("/v1/tables/%s/partitions", arena_tables[table].name);
}

static bool all_match(json_t *array, const char *shape)
{
    return array && shape_count(array, "%s", shape) == json_array_size(array);
}

bool arena_is_healthy(const struct arena *arena)
{
    for (int i = AGENTS; i < DAEMONS; i++) {
        const struct instance *directory = arena->daemons[i];
        if (!json_is_false(value_at(directory_ask(directory, "/v1/health"), "stale")) ||
            !all_match(value_at(directory_ask(directory, "/v1/agents"), "agents"), "{'live':true}"))
            return false;
        for (int table = 0; table < TABLES; table++)
            if (!all_match(value_at(directory_ask(directory, partitions_path(table)), "partitions"),
                           "{'state':'healthy'}"))
                return false;
    }
    return true;
}

int arena_failovers(struct arena *arena)
{
    g_autoptr(GRegex) pattern = g_regex_new("^\\w+ reported on .* (\\d+) changed leader", 0, 0, NULL);
    json_t *entries =
        value_at(rest_ok(arena->daemons[AGENTS]->api, "GET /v1/history?limit=10000"), "history");
    int failovers = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *detail = json_string_value(value_at(entry, "detail"));
        g_autoptr(GMatchInfo) match = NULL;
        if (int_at(entry, "version") > arena->counted_version && detail &&
            g_regex_match(pattern, detail, 0, &match)) {
            g_autofree char *count = g_match_info_fetch(match, 1);
            failovers += (int)g_ascii_strtoll(count, NULL, 10);
        }
    }
    arena->counted_version = int_at(entries, "0.version");
    return failovers;
}

void arena_describe(const struct arena *arena)
{
    static const char *const paths[] = {"/v1/health", "/v1/agents", "/v1/tables",
                                        "/v1/operations?state=running", "/v1/history?limit=1000"};
    for (int i = AGENTS; i < DAEMONS; i++)
        for (int asked = 0; asked < TABLES + (int)G_N_ELEMENTS(paths); asked++) {
            const char *path = asked < TABLES ? partitions_path(asked) : paths[asked - TABLES];
            bool answered = directory_ask(arena->daemons[i], path);
            arena_note(arena, "%s %s: %s", arena_name(arena, arena->daemons[i]), path,
                       buf_text(&arena->daemons[i]->api->body));
            if (!answered)
                break;
        }
}
