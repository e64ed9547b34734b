#include "agent/load/account.h"
#include "common/bytes/bytes.h"
#include "common/load/shifts.h"

/* A directory whose map is a moment ahead or behind drops a size, so each is told more than once. */
#define TELLINGS 3

/* A partition rests for a multiple of what it cost to measure: a long one if that was dear and it has changed
 * by less than a sixteenth. */
#define REST_MIN_MS 750
#define REST_SHORT 50
#define REST_LONG 2000
#define CHEAP_US 25000
#define MUCH_CHANGED 16

static void account_free(void *context)
{
    g_autofree struct account *account = context;
    trend_forget(&account->trend);
    size_clear(&account->size);
}

struct accounts *accounts_new(const char *agent, struct meter *meter, int64_t now_ms)
{
    struct accounts *accounts = g_new0(struct accounts, 1);
    accounts->agent = agent;
    accounts->meter = meter;
    accounts->reported_ms = now_ms;
    accounts->all = g_hash_table_new_full(partition_key_hash, NULL, NULL, account_free);
    accounts->busy = g_hash_table_new(NULL, NULL);
    accounts->untold = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < CENSUS_KIND_COUNT; i++)
        accounts->unmeasured[i] = g_hash_table_new(NULL, NULL);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    g_hash_table_unref(accounts->all);
    g_hash_table_unref(accounts->busy);
    g_hash_table_unref(accounts->untold);
    for (size_t i = 0; i < CENSUS_KIND_COUNT; i++)
        g_hash_table_unref(accounts->unmeasured[i]);
    for (size_t i = 0; i < RECENT_SAMPLES; i++)
        buf_free(&accounts->recent[i].sample.key);
    sketch_clear(&accounts->sketch);
    shared_unref(accounts->map);
    g_free(accounts);
}

struct account *account_find(const struct accounts *accounts, uint32_t table, uint32_t id)
{
    return g_hash_table_lookup(accounts->all, partition_key(table, id));
}

static void account_open(struct accounts *accounts, const struct shift *shift, bool leads)
{
    struct account *account = g_new(struct account, 1);
    *account = (struct account){shift->table, shift->id, leads, ++accounts->shapes, accounts->now_ms};
    g_hash_table_insert(accounts->all, partition_key(shift->table, shift->id), account);
    if (leads)
        g_hash_table_add(accounts->unmeasured[CENSUS_FIRST], account);
}

static void account_close(struct accounts *accounts, struct account *account)
{
    g_hash_table_remove(accounts->busy, account);
    g_hash_table_remove(accounts->untold, account);
    for (size_t i = 0; i < CENSUS_KIND_COUNT; i++)
        g_hash_table_remove(accounts->unmeasured[i], account);
    g_hash_table_remove(accounts->all, partition_key(account->table, account->id));
}

static void account_tell(struct accounts *accounts, struct account *account)
{
    if (!account->sized)
        return;
    account->tellings = TELLINGS;
    g_hash_table_add(accounts->untold, account);
}

static bool ends_account(const struct shift *shift, uint16_t slot)
{
    return partition_standing(shift->before, slot) != COPY_NONE &&
           (partition_standing(shift->after, slot) == COPY_NONE || shift->reshaped ||
            shift->before->leader_epoch != shift->after->leader_epoch);
}

void accounts_follow(struct accounts *accounts, const struct map *map, int64_t now_ms)
{
    if (map == accounts->map)
        return;
    AUTO_MAP before = accounts->map;
    g_autoptr(GArray) shifts = shifts_between(before, map);
    const struct shift *first = (const struct shift *)shifts->data;
    uint16_t slot = map_agent_slot(map, slice_text(accounts->agent));
    accounts->map = shared_ref(map);
    accounts->now_ms = now_ms;
    bool ending = false;
    for (size_t i = 0; i < shifts->len; i++) {
        enum standing standing = partition_standing(first[i].after, slot);
        struct account *account = account_find(accounts, first[i].table, first[i].id);
        if (!account && standing != COPY_NONE)
            account_open(accounts, &first[i], standing == COPY_LEADER);
        ending |= account && ends_account(&first[i], slot);
    }
    /* What the meter holds belongs to the accounts that end, and to those that are new. */
    if (ending)
        accounts_collect(accounts, now_ms);
    for (size_t i = 0; i < shifts->len; i++) {
        enum standing standing = partition_standing(first[i].after, slot);
        struct account *account = account_find(accounts, first[i].table, first[i].id);
        if (account && (standing == COPY_NONE || ends_account(&first[i], slot))) {
            account_close(accounts, account);
            if (standing != COPY_NONE)
                account_open(accounts, &first[i], standing == COPY_LEADER);
        } else if (account && first[i].before && first[i].before->epoch != first[i].after->epoch) {
            /* Keys may have left and come back in between, which a directory that saw it remembers. */
            account_tell(accounts, account);
        }
    }
}

static void count_take(void *context, const struct meter_count *count)
{
    struct accounts *accounts = context;
    struct account *account = account_find(accounts, count->table, count->partition);
    if (!account)
        return;
    account->reads += count->reads;
    account->writes += count->writes;
    if (count->reads || count->writes)
        g_hash_table_add(accounts->busy, account);
    if (!account->leads || !count->changes)
        return;
    trend_raise(&account->trend, buf_slice(&count->highest));
    account->changes += count->changes;
    account->changed_bytes += count->changed_bytes;
    if (account->sized)
        g_hash_table_add(accounts->unmeasured[CENSUS_AGAIN], account);
}

static void sample_take(void *context, const struct meter_sample *sample)
{
    struct accounts *accounts = context;
    struct account *account = account_find(accounts, sample->table, sample->partition);
    if (!account)
        return;
    sketch_add(&accounts->sketch, account_scope(account), buf_slice(&sample->key), sample->weight);
    if (!account->leads)
        return;
    if (sample->writing)
        trend_sample(&account->trend, buf_slice(&sample->key));
    struct recent *recent = &accounts->recent[accounts->recent_next++ % RECENT_SAMPLES];
    struct buf key = recent->sample.key;
    buf_set(&key, buf_slice(&sample->key));
    *recent = (struct recent){*sample, accounts->now_ms};
    recent->sample.key = key;
}

void accounts_collect(struct accounts *accounts, int64_t now_ms)
{
    accounts->now_ms = now_ms;
    meter_drain(accounts->meter, &(struct meter_drain){count_take, sample_take, accounts});
}

static int64_t account_due_ms(const struct account *account)
{
    if (!account->sized)
        return account->opened_ms;
    bool soon = account->cost_us <= CHEAP_US || account->changes * MUCH_CHANGED >= account->size.rows ||
                account->changed_bytes * MUCH_CHANGED >= account->size.bytes;
    return account->measured_ms + MAX(account->cost_us * (soon ? REST_SHORT : REST_LONG) / 1000, REST_MIN_MS);
}

static int due_compare(const void *left, const void *right)
{
    int64_t a = account_due_ms(*(struct account *const *)left),
            b = account_due_ms(*(struct account *const *)right);
    return (a > b) - (a < b);
}

struct census *accounts_order(const struct accounts *accounts, enum census_kind kind, int64_t now_ms)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    GHashTableIter each;
    void *member;
    for (g_hash_table_iter_init(&each, accounts->unmeasured[kind]);
         g_hash_table_iter_next(&each, &member, NULL);)
        if (account_due_ms(member) <= now_ms)
            g_ptr_array_add(due, member);
    if (!due->len)
        return NULL;
    g_ptr_array_sort(due, due_compare);
    struct census *census = g_new0(struct census, 1);
    census->map = shared_ref(accounts->map);
    census->count = MIN(due->len, CENSUS_ORDERS_MAX);
    for (size_t i = 0; i < census->count; i++) {
        const struct account *account = due->pdata[i];
        census->orders[i] = (struct census_order){account->table, account->id, account->shape,
                                                  account->changes, account->changed_bytes};
    }
    return census;
}

void accounts_settle(struct accounts *accounts, struct census *census, int64_t now_ms)
{
    for (struct census_order *order = census->orders; order < census->orders + census->count; order++) {
        struct account *account = account_find(accounts, order->table, order->partition);
        if (!order->done || !account || account->shape != order->shape)
            continue;
        if (order->size.highest && map_table_by_id(accounts->map, account->table)->def.scheme == SCHEME_RANGE)
            trend_raise(&account->trend, bytes_slice(order->size.highest));
        bool same = account->sized && account->size.bytes == order->size.bytes &&
                    account->size.rows == order->size.rows;
        size_clear(&account->size);
        account->size = order->size;
        order->size = (struct size){0};
        account->sized = true;
        account->measured_ms = now_ms;
        account->cost_us = order->cost_us;
        account->changes -= order->changes;
        account->changed_bytes -= order->changed_bytes;
        g_hash_table_remove(accounts->unmeasured[CENSUS_FIRST], account);
        if (account->changes)
            g_hash_table_add(accounts->unmeasured[CENSUS_AGAIN], account);
        else
            g_hash_table_remove(accounts->unmeasured[CENSUS_AGAIN], account);
        if (!same)
            account_tell(accounts, account);
    }
}

bool accounts_have_news(const struct accounts *accounts)
{
    return g_hash_table_size(accounts->busy) || g_hash_table_size(accounts->untold);
}

void accounts_retell(struct accounts *accounts)
{
    GHashTableIter each;
    void *account;
    for (g_hash_table_iter_init(&each, accounts->all); g_hash_table_iter_next(&each, NULL, &account);)
        account_tell(accounts, account);
}
