#include "tests/chaos/clients.h"

#define PAUSE_MAX_US 60000
/* Long enough to ride through a failover; the short one leaves writes in flight. */
#define TIMEOUT_MS 1200
#define SHORT_TIMEOUT_MS 150
#define LOYALTY_MS 3000
#define PICKS 40

enum habit {
    HABIT_LIBRARY,
    HABIT_ROAMING, /* any daemon, which forwards */
    /* These two stay with one agent and the keys it has led lately, which is how a deposed leader is caught.
     * The reader is never held up by a write. */
    HABIT_LOYAL_READER,
    HABIT_LOYAL_WRITER,
};

static const int populations[] = {[HABIT_LIBRARY] = 3,
                                  [HABIT_ROAMING] = 4,
                                  [HABIT_LOYAL_READER] = AGENTS,
                                  [HABIT_LOYAL_WRITER] = 2 * AGENTS};

struct clients {
    struct record *record;
    GPtrArray *all;
    int stopping;
};

struct client {
    struct clients *clients;
    enum habit habit;
    int home; /* the agent of a loyal one */
    GRand *random;
    GThread *thread;
    struct way *library[TABLES];
    struct way *daemons[DAEMONS];
    int64_t led_ms[TABLES][KEYS]; /* when `home` was last seen to lead the key */
    uint64_t versions[TABLES][KEYS];
};

static bool is_loyal(const struct client *client)
{
    return client->habit >= HABIT_LOYAL_READER;
}

static bool led_lately(struct client *client, struct place place)
{
    const char *key = arena_key(place.key), *home = client->clients->record->arena->daemons[client->home]->id;
    int64_t *led_ms = &client->led_ms[place.table][place.key];
    struct partdir_route route;
    if (partdir_route(client->library[place.table]->handle, key, strlen(key), &route) == PARTDIR_OK &&
        g_str_equal(route.owner->id, home))
        *led_ms = clock_ms();
    return clock_ms() - *led_ms < LOYALTY_MS;
}

static struct place place_choose(struct client *client, bool led)
{
    int keys = ONE_IN(client->random, 5) ? KEYS : HOT_KEYS;
    for (int picks = 1;; picks++) {
        struct place place = {g_rand_int_range(client->random, 0, TABLES),
                              g_rand_int_range(client->random, 0, keys)};
        if (!led || picks == PICKS || led_lately(client, place))
            return place;
    }
}

static struct way *way_choose(struct client *client, int table)
{
    uint32_t timeout_ms = ONE_IN(client->random, 2) ? SHORT_TIMEOUT_MS : TIMEOUT_MS;
    client->library[table]->library_timeout_ms = timeout_ms;
    if (client->habit == HABIT_LIBRARY)
        return client->library[table];
    int from = ONE_IN(client->random, 2) ? AGENTS : 0;
    struct way *way =
        client->daemons[is_loyal(client) ? client->home : g_rand_int_range(client->random, from, DAEMONS)];
    way->table = arena_tables[table].name;
    way->api->timeout_ms = timeout_ms;
    return way;
}

static struct history_call write_one(struct client *client, struct way *way, struct place place)
{
    GRand *random = client->random;
    uint64_t seen = client->versions[place.table][place.key];
    uint64_t if_version = !ONE_IN(random, 3) ? 0 : seen ? seen : HISTORY_IF_ABSENT;
    /* A delete of unknown outcome would excuse a lost row, so half of the keys have none. */
    enum history_verb verb = place.key % 4 < 2 && ONE_IN(random, 6) ? HISTORY_DELETE : HISTORY_PUT;
    struct way *again =
        client->habit == HABIT_LIBRARY || ONE_IN(random, 2) ? client->library[place.table] : NULL;
    return record_write(client->clients->record, way, again, place, verb, if_version);
}

static void *client_run(void *context)
{
    struct client *client = context;
    while (!g_atomic_int_get(&client->clients->stopping)) {
        bool writes = client->habit == HABIT_LOYAL_WRITER || (!is_loyal(client) && ONE_IN(client->random, 2));
        bool stale = !writes && ONE_IN(client->random, 5);
        struct place place = place_choose(client, is_loyal(client) && !stale);
        struct way *way = way_choose(client, place.table);
        struct history_call call =
            writes ? write_one(client, way, place) : record_read(client->clients->record, way, place, stale);
        if (call.outcome == HISTORY_DONE)
            client->versions[place.table][place.key] = call.version;
        g_usleep(g_rand_int_range(client->random, 0, PAUSE_MAX_US));
    }
    return NULL;
}

static void client_end(void *pointer)
{
    struct client *client = pointer;
    g_thread_join(client->thread);
    for (int i = 0; i < TABLES; i++)
        way_free(client->library[i]);
    for (int i = 0; i < DAEMONS; i++)
        way_free(client->daemons[i]);
    g_rand_free(client->random);
    g_free(client);
}

static void client_add(struct clients *clients, enum habit habit, int index)
{
    const struct arena *arena = clients->record->arena;
    struct client *client = g_new(struct client, 1);
    *client = (struct client){clients, habit, index % AGENTS,
                              g_rand_new_with_seed_array((uint32_t[]){arena->seed, habit, index}, 3)};
    for (int i = 0; i < TABLES; i++)
        client->library[i] = way_of_library(arena->router, arena_tables[i].name);
    for (int i = 0; i < DAEMONS; i++) {
        struct way *way = client->daemons[i] = way_through(arena->daemons[i], NULL);
        way->no_forwarding = is_loyal(client);
        way->name = textf("%s%s", way->no_forwarding ? "only " : "", arena_name(arena, arena->daemons[i]));
    }
    client->thread = g_thread_new("client", client_run, client);
    g_ptr_array_add(clients->all, client);
}

struct clients *clients_start(struct record *record)
{
    struct clients *clients = g_new(struct clients, 1);
    *clients = (struct clients){record, g_ptr_array_new_with_free_func(client_end)};
    for (enum habit habit = 0; habit < G_N_ELEMENTS(populations); habit++)
        for (int i = 0; i < populations[habit]; i++)
            client_add(clients, habit, i);
    return clients;
}

void clients_stop(struct clients *clients)
{
    g_atomic_int_set(&clients->stopping, true);
    g_ptr_array_unref(clients->all);
    g_free(clients);
}
