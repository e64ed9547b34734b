#include "tests/support/churn.h"

#include <inttypes.h>
#include <stdatomic.h>

#define CLIENTS 4
#define ROWS_EACH 3
#define KEYS_MAX 16
#define COUNTER "counter"
#define RETRY_PAUSE_US 10000

struct known_row {
    bool exists;
    unsigned value;
    uint64_t version; /* of its last put */
};

struct client {
    struct churn *churn;
    unsigned number;
    GPtrArray *ways;
    GRand *random;
    GThread *thread;
    struct known_row rows[KEYS_MAX][ROWS_EACH];

    unsigned requests;
    struct way *way; /* of the last request */
    long status;
    atomic_uint answers;
};

struct churn {
    const char *table;
    const char *const *keys;
    unsigned key_count;
    unsigned flags;
    struct client clients[CLIENTS];
    atomic_uint counters[KEYS_MAX]; /* acknowledged raises */
    atomic_bool stopping;
    _Atomic(const char *) fault; /* the first; it ends every client */
};

static void client_require(struct client *client, bool holds, struct row_ask ask, const char *expected)
{
    if (holds)
        return;
    const char *fault = textf("row %s/%s through %s: expected %s, got %ld, version %" PRIu64 ": %.300s",
                              ask.key.data, ask.row.data, client->way->name, expected, client->status,
                              client->way->version, buf_text(&client->way->reply));
    atomic_compare_exchange_strong(&client->churn->fault, &(const char *){NULL}, fault);
}

static long client_ask(struct client *client, struct row_ask ask)
{
    struct churn *churn = client->churn;
    bool retrying = churn->flags & CHURN_RETRYING;
    g_autofree char *id = g_strdup_printf("%u-%u", client->number, ++client->requests);
    if (retrying || g_rand_boolean(client->random))
        ask.id = id;
    for (int first = churn->flags & CHURN_NO_DIRECTORY ? WAY_LIBRARY : WAY_DIRECTORY;;
         g_usleep(RETRY_PAUSE_US)) {
        client->way = client->ways->pdata[g_rand_int_range(client->random, first, (int)client->ways->len)];
        long status = client->status = way_try(client->way, ask);
        if (!retrying || churn->fault || (status != 0 && status != 503 && status != 504))
            return status;
    }
}

static const char *row_name(const struct client *client, unsigned row)
{
    return textf("client-%u-%u", client->number, row);
}

static void own_row_use(struct client *client, unsigned key_index)
{
    unsigned row_index = g_rand_int_range(client->random, 0, ROWS_EACH),
             choice = g_rand_int(client->random) % 5;
    struct known_row *known = &client->rows[key_index][row_index];
    const char *key = client->churn->keys[key_index], *row = row_name(client, row_index);
    struct row_ask ask = ask_get(key, row);
    if (choice == 0) {
        client_require(client, client_ask(client, ask_delete(key, row)) == 200, ask, "a delete");
        known->exists = false;
    } else if (choice <= 2) {
        long status = client_ask(client, ask_put(key, row, textf("%u", ++known->value)));
        client_require(client, status == 200 && client->way->version > known->version, ask,
                       "a put with a higher version");
        *known = (struct known_row){true, known->value, client->way->version};
    }
    if (client_ask(client, ask) == 200 && known->exists)
        client_require(client,
                       client->way->version == known->version &&
                           g_str_equal(buf_text(&client->way->reply), textf("%u", known->value)),
                       ask, textf("value %u", known->value));
    else
        client_require(client, client->status == 404 && !known->exists, ask,
                       known->exists ? "a row" : "none");
}

static void counter_raise(struct client *client, unsigned key_index)
{
    const char *key = client->churn->keys[key_index];
    atomic_uint *raises = &client->churn->counters[key_index];
    unsigned least = *raises;
    struct row_ask get = ask_get(key, COUNTER);
    long status = client_ask(client, get);
    uint64_t count = g_ascii_strtoull(buf_text(&client->way->reply), NULL, 10);
    client_require(client, status == 200 && count >= least, get, textf("at least %u", least));
    status =
        client_ask(client, ask_if(client->way->version, ask_put(key, COUNTER, textf("%" PRIu64, count + 1))));
    client_require(client, status == 200 || status == 412, get, "a raise, or a lost race");
    *raises += status == 200;
}

static void *client_run(void *context)
{
    struct client *client = context;
    struct churn *churn = client->churn;
    for (; !churn->stopping && !churn->fault; client->answers++)
        (client->answers % 3 ? own_row_use : counter_raise)(client,
                                                            g_rand_int(client->random) % churn->key_count);
    return NULL;
}

static void churn_join(struct churn *churn)
{
    for (size_t i = 0; i < CLIENTS; i++)
        g_clear_pointer(&churn->clients[i].thread, g_thread_join);
}

static void churn_free(void *context)
{
    struct churn *churn = context;
    churn->fault = "the test has ended";
    churn_join(churn);
    for (size_t i = 0; i < CLIENTS; i++)
        g_rand_free(churn->clients[i].random);
    g_free(churn);
}

struct churn *churn_start(struct scene *scene, const char *table, const char *const *keys, unsigned flags)
{
    struct churn *churn = g_new(struct churn, 1);
    *churn = (struct churn){table, keys, g_strv_length((char **)keys), flags};
    REQUIRE(churn->key_count <= KEYS_MAX);
    for (unsigned i = 0; i < CLIENTS; i++)
        churn->clients[i] = (struct client){churn, i, scene_ways(scene, table), g_rand_new_with_seed(i)};
    scene_defer(scene, churn_free, churn);
    for (unsigned key = 0; key < churn->key_count; key++)
        rest_ok(scene->api, "PUT /v1/tables/%s/rows/%s/" COUNTER " 0", table, keys[key]);
    for (size_t i = 0; i < CLIENTS; i++)
        churn->clients[i].thread = g_thread_new("churn", client_run, &churn->clients[i]);
    return churn;
}

void churn_await(struct churn *churn, unsigned more)
{
    unsigned goals[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        goals[i] = churn->clients[i].answers + more;
    for (size_t i = 0; i < CLIENTS; i++)
        WAIT_UNTIL(churn->fault || churn->clients[i].answers >= goals[i]);
    if (churn->fault)
        check_fail("%s", churn->fault);
}

void churn_verify(struct churn *churn, struct rest *api)
{
    /* Enough to touch every key, so that one that is still held is found here. */
    churn_await(churn, 4 * churn->key_count);
    churn->stopping = true;
    churn_join(churn);
    churn_await(churn, 0);
    for (unsigned key = 0; key < churn->key_count; key++) {
        g_autoptr(GString) rows = g_string_new(NULL);
        for (unsigned i = 0; i < CLIENTS * ROWS_EACH; i++) {
            const struct client *client = &churn->clients[i / ROWS_EACH];
            struct known_row known = client->rows[key][i % ROWS_EACH];
            if (known.exists)
                g_string_append_printf(rows, "{'row':'%s','value':%u,'version':%" PRIu64 "},",
                                       row_name(client, i % ROWS_EACH), known.value, known.version);
        }
        REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/%s/rows?key=%s&to=r", churn->table, churn->keys[key]),
                      "{'rows':[%s{'row':'" COUNTER "','value':%u}]}", rows->str, churn->counters[key]);
    }
}
