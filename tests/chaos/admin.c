#include "tests/chaos/admin.h"

#include <inttypes.h>

#define PAUSE_MAX_US 500000
#define TIMEOUT_MS 1000
#define RUNNING_MAX 3
#define PARTITIONS_MAX 8
/* At this rate a hot key takes a quarter of a second, so faults land inside copies. */
#define SLOW_RATE "&rate=100000"

const char *const change_names[CHANGES] = {
    "key moves", "moves of several keys", "range moves", "partition moves", "splits",
    "merges",    "changes of copies",     "rebalances",  "drains",          "releases"};

struct running {
    int64_t id;
    enum change change;
};

static int pick(struct admin *admin, int count)
{
    return g_rand_int_range(admin->random, 0, count);
}

static const char *some_key(struct admin *admin)
{
    return arena_key(pick(admin, pick(admin, 2) ? HOT_KEYS : KEYS));
}

static int64_t some_partition(struct admin *admin, json_t *partitions)
{
    return json_integer_value(
        value_at(json_array_get(partitions, pick(admin, (int)json_array_size(partitions))), "id"));
}

/* NULL if the change does not suit the table. */
static const char *request_make(struct admin *admin, enum change change, int index, json_t *partitions)
{
    const struct arena_table *table = &arena_tables[index];
    const char *path = textf("/v1/tables/%s", table->name),
               *agent = admin->arena->daemons[pick(admin, AGENTS)]->id;
    const char *query = pick(admin, 2) ? "?wait=false" SLOW_RATE : "?wait=false";
    int64_t partition = some_partition(admin, partitions), other = some_partition(admin, partitions);
    bool may_grow = index != TABLE_MODULO && json_array_size(partitions) < PARTITIONS_MAX;
    int from = pick(admin, 2 * HOT_KEYS);
    switch (change) {
    case CHANGE_KEY:
        /* Unmapping a key would forget its request ids. */
        if (index != TABLE_DIRECTORY && ONE_IN(admin->random, 3))
            return textf("DELETE %s/keys/%s%s", path, some_key(admin), query);
        return textf("PUT %s/keys/%s%s {'partition':%" PRId64 "}", path, some_key(admin), query, partition);
    case CHANGE_KEYS:
        return textf("POST %s/move%s {'keys':['%s','%s','%s'],%s}", path, query, some_key(admin),
                     some_key(admin), some_key(admin),
                     may_grow ? textf("'agent':'%s'", agent) : textf("'partition':%" PRId64, partition));
    case CHANGE_RANGE:
        return textf("POST %s/move%s {'from':'%s','to':'%s',%s}", path, query, arena_key(from),
                     arena_key(from + 1 + pick(admin, KEYS / 2)),
                     may_grow ? textf("'agent':'%s'", agent) : textf("'partition':%" PRId64, partition));
    case CHANGE_PARTITION:
        return textf("POST %s/partitions/%" PRId64 "/move%s {'agent':'%s'}", path, partition, query, agent);
    case CHANGE_SPLIT:
        return may_grow ? textf("POST %s/partitions/%" PRId64 "/split?wait=false {}", path, partition) : NULL;
    case CHANGE_MERGE:
        if (index == TABLE_MODULO || partition == other || json_array_size(partitions) <= 2)
            return NULL;
        return textf("POST %s/partitions/%" PRId64 "/merge%s {'with':%" PRId64 "}", path, partition, query,
                     other);
    case CHANGE_REBALANCE:
        return textf("POST /v1/rebalance%s {}", query);
    case CHANGE_DRAIN:
        return textf("POST /v1/agents/%s/drain%s {}", agent, query);
    case CHANGE_RELEASE:
        /* Automatic balancing leaves alone what an operator has placed. */
        return textf("POST %s/release {}", path);
    default:
        return textf("PATCH %s {'replicas':%d,'min_in_sync':%d}", path,
                     pick(admin, 2)
                         ? table->replicas_min
                         : g_rand_int_range(admin->random, table->replicas_min, table->replicas_max + 1),
                     table->min_in_sync);
    }
}

/* A rebalance or drain that is asked for again is the same operation. */
static void running_add(struct admin *admin, struct running running)
{
    for (unsigned i = 0; i < admin->running->len; i++)
        if (g_array_index(admin->running, struct running, i).id == running.id)
            return;
    g_array_append_val(admin->running, running);
}

static void change_begin(struct admin *admin, struct rest *api)
{
    enum change change = pick(admin, CHANGES);
    int table = change == CHANGE_RANGE ? TABLE_RANGE : pick(admin, TABLES);
    if (rest_try(api, "GET /v1/tables/%s/partitions", arena_tables[table].name) != 200)
        return;
    const char *request = request_make(admin, change, table, value_at(api->json, "partitions"));
    if (!request)
        return;
    long status = rest_try(api, "%s", request);
    g_autofree char *line = g_strdup_printf("%s: %ld %.300s", request, status, buf_text(&api->body));
    arena_note(admin->arena, "%s", g_strchomp(line));
    struct running running = {json_integer_value(value_at(api->json, "operation")), change};
    if (running.id)
        running_add(admin, running);
    else if (status == 200 && (change == CHANGE_COPIES || change == CHANGE_RELEASE))
        admin->done[change]++;
    else if ((status == 500 || status == 400 || status == 405) && !admin->surprise)
        admin->surprise = text_keep(line);
}

static void changes_follow(struct admin *admin, struct rest *api)
{
    for (unsigned i = admin->running->len; i--;) {
        struct running running = g_array_index(admin->running, struct running, i);
        if (rest_try(api, "GET /v1/operations/%" PRId64, running.id) != 200)
            return;
        if (shape_matches(api->json, "{'state':'running'}")) {
            if (ONE_IN(admin->random, 30))
                arena_note(admin->arena, "cancel operation %" PRId64 ": %ld", running.id,
                           rest_try(api, "DELETE /v1/operations/%" PRId64, running.id));
            continue;
        }
        bool done = shape_matches(api->json, "{'state':'done'}");
        admin->done[running.change] += done;
        admin->abandoned += !done;
        arena_note(admin->arena, "operation %" PRId64 " ended: %s", running.id,
                   done ? "done" : g_strchomp((char *)buf_text(&api->body)));
        g_array_remove_index_fast(admin->running, i);
    }
}

/* The id of one that is running, or 0. */
static int64_t drain_find(struct rest *api)
{
    if (rest_try(api, "GET /v1/operations?state=running") != 200)
        return 0;
    json_t *drain = shape_find(value_at(api->json, "operations"), "{'kind':'drain'}");
    return drain ? int_at(drain, "id") : 0;
}

/* Lifts the cordons that drains have left, and tells whether there were none. */
static bool uncordon(const struct arena *arena, struct rest *directory)
{
    if (rest_try(directory, "GET /v1/agents") != 200)
        return false;
    g_autoptr(json_t) agents = json_incref(value_at(directory->json, "agents"));
    bool none = true;
    for (int i = 0; i < AGENTS; i++) {
        const char *id = arena->daemons[i]->id;
        if (!shape_count(agents, "{'id':'%s','cordoned':true}", id))
            continue;
        none = false;
        arena_note(arena, "uncordon %s: %ld", id, rest_try(directory, "DELETE /v1/agents/%s/cordon", id));
    }
    return none;
}

bool admin_reopen(const struct arena *arena, struct rest *directory)
{
    int64_t drain = drain_find(directory);
    if (drain)
        rest_try(directory, "DELETE /v1/operations/%" PRId64, drain);
    return uncordon(arena, directory);
}

static void *admin_run(void *context)
{
    struct admin *admin = context;
    while (!g_atomic_int_get(&admin->stopping)) {
        struct rest *api = admin->directories[pick(admin, DIRECTORIES)];
        changes_follow(admin, api);
        /* A drain whose answer was lost must be open to cancelling too, as it may be stuck. */
        int64_t drain = uncordon(admin->arena, api) ? 0 : drain_find(api);
        if (drain)
            running_add(admin, (struct running){drain, CHANGE_DRAIN});
        if (admin->running->len < RUNNING_MAX)
            change_begin(admin, api);
        g_usleep(pick(admin, PAUSE_MAX_US));
    }
    return NULL;
}

void admin_start(struct admin *admin, const struct arena *arena)
{
    *admin = (struct admin){arena, g_rand_new_with_seed(~arena->seed),
                            .running = g_array_new(false, false, sizeof(struct running))};
    for (int i = 0; i < DIRECTORIES; i++) {
        admin->directories[i] = rest_new(arena->daemons[AGENTS + i]->url);
        admin->directories[i]->timeout_ms = TIMEOUT_MS;
    }
    admin->thread = g_thread_new("admin", admin_run, admin);
}

void admin_stop(struct admin *admin)
{
    g_atomic_int_set(&admin->stopping, true);
    g_thread_join(admin->thread);
    for (int i = 0; i < DIRECTORIES; i++)
        rest_free(admin->directories[i]);
    g_array_unref(admin->running);
    g_rand_free(admin->random);
}
