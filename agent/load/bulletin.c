/* Writes the accounts as the body of a report. */
#include <inttypes.h>

#include "agent/load/account.h"
#include "agent/load/halves.h"
#include "common/bytes/bytes.h"
#include "common/json/json.h"
#include "common/load/figures.h"

#define HOT_KEYS 16
/* One sighting in a sample says nothing of a key's rate. */
#define HITS_MIN 2
#define RECENT_MS 10000
#define MIDDLE_SAMPLES_MIN 32
/* Beyond this, sizes wait for a later report. */
#define SIZES_BODY_MAX (1024 * 1024)

struct bulletin {
    struct accounts *accounts;
    struct buf *out;
    int64_t now_ms;
    GHashTable *points; /* by account */
    size_t items;
};

/* Samples are placed anew, so both halves of a split have a middle at once. */
static void points_gather(const struct bulletin *bulletin)
{
    const struct accounts *accounts = bulletin->accounts;
    for (size_t i = 0; i < MIN(accounts->recent_next, RECENT_SAMPLES); i++) {
        const struct meter_sample *sample = &accounts->recent[i].sample;
        const struct table *table = map_table_by_id(accounts->map, sample->table);
        if (!table || bulletin->now_ms - accounts->recent[i].taken_ms > RECENT_MS)
            continue;
        struct slice key = buf_slice(&sample->key);
        struct account *account = account_find(accounts, table->id, table_place_stored(table, key).partition);
        if (!account || !account->leads)
            continue;
        GArray *points = g_hash_table_lookup(bulletin->points, account);
        if (!points)
            g_hash_table_insert(bulletin->points, account, points = points_new());
        points_add(points, table, key, sample->weight);
    }
}

/* A directory turns a follower's rate back into a count, by the length of the whole report. */
static double account_rate(const struct bulletin *bulletin, const struct account *account, double count)
{
    int64_t since_ms = MAX(account->leads ? account->opened_ms : 0, bulletin->accounts->reported_ms);
    return count * 1000 / (double)MAX(bulletin->now_ms - since_ms, 1);
}

static void item_begin(struct bulletin *bulletin, const struct table *table)
{
    buf_printf(bulletin->out, "%s{\"table\":\"%s\"", bulletin->items++ ? "," : "", table->def.name);
}

static void bound_add(struct buf *out, const char *name, GBytes *bound)
{
    if (!bound)
        return;
    g_autofree char *text = g_base64_encode(g_bytes_get_data(bound, NULL), g_bytes_get_size(bound));
    buf_printf(out, ",\"%s\":\"%s\"", name, text);
}

static void traffic_add(const struct bulletin *bulletin, struct account *account)
{
    struct buf *out = bulletin->out;
    if (account->reads)
        figure_add(out, "reads", account_rate(bulletin, account, (double)account->reads));
    if (account->writes)
        figure_add(out, "writes", account_rate(bulletin, account, (double)account->writes));
    if (account->writes && trend_is_appending(&account->trend))
        buf_add_text(out, ",\"appending\":true");
    GArray *points = g_hash_table_lookup(bulletin->points, account);
    g_autoptr(GBytes) middle = points && points->len >= MIDDLE_SAMPLES_MIN ? points_halve(points) : NULL;
    bound_add(out, "busy_middle", middle);
    account->reads = account->writes = 0;
}

static void partition_add(struct bulletin *bulletin, struct account *account, bool with_size)
{
    item_begin(bulletin, map_table_by_id(bulletin->accounts->map, account->table));
    buf_printf(bulletin->out, ",\"partition\":%u", account->id);
    traffic_add(bulletin, account);
    if (with_size) {
        buf_printf(bulletin->out, ",\"bytes\":%" PRIu64 ",\"rows\":%" PRIu64, account->size.bytes,
                   account->size.rows);
        bound_add(bulletin->out, "size_middle", account->size.middle);
    }
    buf_add_byte(bulletin->out, '}');
}

static void partitions_add(struct bulletin *bulletin)
{
    struct accounts *accounts = bulletin->accounts;
    if (g_hash_table_size(accounts->busy))
        points_gather(bulletin);
    GHashTableIter each;
    void *member;
    for (g_hash_table_iter_init(&each, accounts->untold);
         bulletin->out->len < SIZES_BODY_MAX && g_hash_table_iter_next(&each, &member, NULL);) {
        struct account *account = member;
        partition_add(bulletin, account, true);
        g_hash_table_remove(accounts->busy, account);
        if (!--account->tellings)
            g_hash_table_iter_remove(&each);
    }
    for (g_hash_table_iter_init(&each, accounts->busy);
         bulletin->items < LOAD_PARTITIONS_MAX && g_hash_table_iter_next(&each, &member, NULL);) {
        partition_add(bulletin, member, false);
        g_hash_table_iter_remove(&each);
    }
}

static void keys_add(struct bulletin *bulletin)
{
    struct accounts *accounts = bulletin->accounts;
    const struct heavy *heavy[SKETCH_SLOTS];
    size_t count = sketch_take(&accounts->sketch, heavy);
    for (size_t i = 0; i < count && bulletin->items < HOT_KEYS; i++) {
        const struct table *table = map_table_by_id(accounts->map, (uint32_t)(heavy[i]->scope >> 32));
        struct slice key = buf_slice(&heavy[i]->key);
        const struct account *account =
            table ? account_find(accounts, table->id, table_place_stored(table, key).partition) : NULL;
        if (!account || account_scope(account) != heavy[i]->scope || heavy[i]->hits < HITS_MIN)
            continue;
        struct key_room room;
        item_begin(bulletin, table);
        buf_add_text(bulletin->out, ",\"key\":");
        json_add_key(bulletin->out, key_text(table->def.key_type, key, &room));
        figure_add(bulletin->out, "rate", account_rate(bulletin, account, heavy[i]->weight));
        buf_add_byte(bulletin->out, '}');
    }
}

void accounts_report(struct accounts *accounts, struct buf *out, int64_t now_ms)
{
    g_autoptr(GHashTable) points = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct bulletin bulletin = {accounts, out, now_ms, points};
    buf_printf(out, "{\"version\":%" PRIu64 ",\"period_ms\":%" PRId64 ",\"partitions\":[",
               accounts->map->mark.version, CLAMP(now_ms - accounts->reported_ms, 1, LOAD_PERIOD_MAX_MS));
    partitions_add(&bulletin);
    buf_add_text(out, "],\"hot_keys\":[");
    bulletin.items = 0;
    keys_add(&bulletin);
    buf_add_text(out, "]}");
    accounts->reported_ms = now_ms;
}
